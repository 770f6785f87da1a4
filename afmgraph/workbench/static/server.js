// Asking the server, and telling the user what it refused.

export const get = (id) => document.getElementById(id);

// With a body it is a POST. It throws the server's own explanation.
export async function ask(address, body) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const response = await fetch(address, body === undefined ? {} : {
    method: "POST",
    body: isJson ? JSON.stringify(body) : body,
    headers: isJson ? { "Content-Type": "application/json" } : {},
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

let fading;

export function say(text, isError = false) {
  Object.assign(get("message"), { textContent: text, hidden: !text, className: isError ? "error" : "" });
  clearTimeout(fading);
  fading = setTimeout(() => { get("message").hidden = true; }, 10000);
}

// Runs something that the user asked for, one thing at a time.
export async function attempt(work) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  say("");
  try {
    await work();
  } catch (error) {
    say(error.message, true);
  } finally {
    document.body.ariaBusy = "false";
  }
}

export async function download(address) {
  const response = await ask(address);
  const disposition = response.headers.get("Content-Disposition");
  const [, name] = disposition.match(/UTF-8''(.+)/) ?? disposition.match(/filename="?([^";]+)/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

// What the user is typing stays, unless the server has been told something else meanwhile.
export function showKnowledge(form, told, subject = "") {
  const signature = JSON.stringify([subject, told]);
  if (form.dataset.shown === signature) return;
  form.dataset.shown = signature;
  const { elements = [], formula = "", candidates = [] } = told;
  const texts = { elements: elements.join(", "), formula, candidates: candidates.join("\n") };
  for (const [name, text] of Object.entries(texts)) form.querySelector(`[name=${name}]`).value = text;
}
