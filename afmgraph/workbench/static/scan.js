// One scan: the viewer, with the tools that correct and export its result.
import { crop } from "./cropper.js";
import { ask, attempt, download, get, say, showKnowledge, valuesOf } from "./server.js";

const KEYS = { c: "C", n: "N", o: "O", s: "S", f: "F", h: "H", l: "Cl", b: "Br", i: "I" };

let id = null; // of one of the scan's files
let shown = null; // the server's last answer
let simulated = null; // the address of the simulated image

const viewer = () => get("shown").querySelector("afm-viewer");
const address = (end, query = "") => `scans/${id}/${end}?revision=${shown.revision}${query}`;

export async function openScan(wanted) {
  if (wanted !== id) [id, shown] = [wanted, null];
  if (!shown) {
    get("shown").replaceChildren();
    get("scan-knowledge").hidden = true;
  }
  if (!wanted) return;
  try {
    show(wanted, await (await ask(`scans/${wanted}`)).json());
  } catch (error) {
    if (wanted === id) say(error.message, true);
  }
}

// The gallery says which revision of each result is the latest.
export function keepCurrent(card) {
  if (!shown || !card || document.body.ariaBusy === "true") return;
  const changed = card.pending !== shown.card.pending || card.frames.length !== shown.card.frames.length;
  if (card.revision > shown.revision || (changed && !(card.revision < shown.revision))) return openScan(id);
}

function show(wanted, answer) {
  if (wanted !== id || answer.revision < shown?.revision) return;
  shown = answer;
  get("shown").innerHTML = answer.html; // from templates that escape all of the user's text
  get("scan-knowledge").hidden = !viewer();
  showKnowledge(get("scan-knowledge"), answer.told, id);
  const history = get("shown").querySelector(".history");
  if (!history) return;
  viewer().querySelector("header").append(history);
  viewer().querySelector(".selection").prepend(get("tools").content.cloneNode(true));
  showTools();
  for (const item of viewer().querySelectorAll("[data-alternative]")) {
    const button = Object.assign(document.createElement("button"), { textContent: "Take this one" });
    item.appendChild(button).dataset.kind = "alternative";
  }
  simulate(viewer());
}

async function simulate(element) {
  const caption = element.querySelector(".simulated-text");
  if (!caption) return;
  const text = caption.textContent;
  caption.textContent = "Simulating…";
  await new Promise((resolve) => setTimeout(resolve, 250)); // not for a scan that is only passed
  if (!element.isConnected) return;
  try {
    const picture = await (await ask(address("simulation.png"))).blob();
    if (!element.isConnected) return;
    URL.revokeObjectURL(simulated);
    simulated = URL.createObjectURL(picture);
    element.querySelector(".simulated image").setAttribute("href", simulated);
    caption.textContent = text;
  } catch (error) {
    caption.textContent = error.message;
  }
}

function selectionKind() {
  const atoms = viewer()?.selected ?? [];
  if (atoms.length < 2) return atoms.length ? "atom" : "none";
  return viewer().bondBetween(...atoms) < 0 ? "pair" : "bond";
}

function showTools() {
  for (const tool of get("shown").querySelectorAll(".tools > *")) {
    tool.hidden = !tool.matches(`.for-${selectionKind()}`);
  }
}

function change(action, body = {}) {
  return attempt(async () => {
    const wanted = id;
    try {
      show(wanted, await (await ask(address(action), body)).json());
    } catch (error) {
      if (error.status === 409) await openScan(id);
      throw error;
    }
  });
}

function correct(kind, element) {
  const [first, second] = viewer().selected;
  return change("correct", { kind, first, second, element });
}

export function scanKey(event) {
  const key = event.key.toLowerCase();
  if (!get("shown").querySelector(".history")) return;
  if (event.ctrlKey || event.metaKey) {
    if (key === "z") get("shown").querySelector("[data-action=undo]").click();
  } else if (key === "delete" || key === "backspace") {
    const kind = { atom: "remove", bond: "unbond" }[selectionKind()];
    if (kind) correct(kind);
  } else if (key in KEYS && selectionKind() === "atom") {
    correct(event.shiftKey ? "add" : "element", KEYS[key]);
  }
}

async function cropCopy() {
  const files = shown.card.frames.map(async ({ id: file }) => {
    const response = await ask(`files/${file}/original`);
    return new File([await response.blob()], decodeURIComponent(response.headers.get("X-Name")));
  });
  crop(await Promise.all(files));
}

get("scan").addEventListener("afm-select", showTools);
get("scan").addEventListener("change", ({ target }) => {
  if (target.dataset.kind && target.value) correct(target.dataset.kind, target.value).then(() => { target.value = ""; });
});
get("scan").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const { kind, action, export: suffix } = target.dataset;
  if (kind === "alternative") {
    const [first, second] = ["molecule", "alternative"].map((name) => Number(target.closest(`[data-${name}]`).dataset[name]));
    change("correct", { kind, first, second });
  } else if (kind) {
    correct(kind);
  } else if (action) {
    const isFinal = action === "uncorrect" && get("outdated");
    if (!isFinal || confirm("The scan is predicted anew, so this cannot be undone.")) change(action);
  } else if (suffix) {
    const molecule = target.matches(".structure") && get("which")?.value;
    attempt(() => download(address(`export${suffix}`, molecule ? `&molecule=${molecule}` : "")));
  } else if (target.id === "label") {
    attempt(async () => say(`Saved ${(await (await ask(address("label"), {})).json()).path}`));
  } else if (target.id === "crop") {
    attempt(cropCopy);
  }
});
get("scan").addEventListener("submit", (event) => {
  event.preventDefault();
  const values = valuesOf(event.target);
  if (event.target.id === "scan-knowledge") change("tell", values);
  else change("read", Object.fromEntries(Object.entries(values).filter(([, value]) => value)));
});
