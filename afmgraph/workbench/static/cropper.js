// Pictures that are dropped, pasted or chosen: a crop and a scale bar, drawn on the first.
import { ask, get } from "./server.js";

const SMALLEST = 4; // pixels of the picture; a shorter drag clears the crop or the bar
const dialog = get("cropper");
const form = dialog.querySelector("form");
const view = get("crop-view");
const field = (name) => form.elements.namedItem(name);

let files = [];
let size = null; // [width, height], or null for a TIFF, which browsers do not show
let drags = {}; // crop and bar, each as [x, y, x, y] in the picture's pixels

export async function crop(given) {
  if (!given.length) return;
  files = [...given].sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  const image = view.querySelector("image");
  URL.revokeObjectURL(image.getAttribute("href"));
  const picture = Object.assign(new Image(), { src: URL.createObjectURL(files[0]) });
  size = await picture.decode().then(() => [picture.naturalWidth, picture.naturalHeight], () => null);
  drags = {};
  form.reset();
  get("crop-error").hidden = true;
  get("crop-modes").hidden = !size;
  view.toggleAttribute("hidden", !size);
  get("crop-count").textContent = files[0].name + (files.length > 1 ? ` and ${files.length - 1} more` : "");
  if (size) {
    view.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    for (const [name, value] of Object.entries({ href: picture.src, width: size[0], height: size[1] })) {
      image.setAttribute(name, value);
    }
    draw();
  }
  if (!dialog.open) dialog.showModal();
}

function draw() {
  const [a, b, c, d] = drags.crop ?? [0, 0, ...size];
  get("crop-shade").setAttribute("d", `M0 0H${size[0]}V${size[1]}H0zM${a} ${b}H${c}V${d}H${a}z`);
  get("crop-bar").setAttribute("d", drags.bar ? `M${drags.bar.join(" ")}` : "");
}

function pointOf({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(view.getScreenCTM().inverse());
  return [x, y].map((value, axis) => Math.min(Math.max(value, 0), size[axis]));
}

const lengthOf = ([a, b, c, d]) => Math.hypot(c - a, d - b);

function cut() {
  const result = {};
  if (drags.crop) {
    const [a, b, c, d] = drags.crop.map((value, index) => value / size[index % 2]);
    result.crop = [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];
  }
  const length = field("length").valueAsNumber * field("unit").value;
  if (Boolean(drags.bar) !== length > 0) throw new Error("For a scale, drag along the bar and give its length.");
  if (drags.bar) result.pixel_size = length / lengthOf(drags.bar);
  return result;
}

view.addEventListener("pointerdown", (down) => {
  const [mode, start] = [field("mode").value, pointOf(down)];
  view.setPointerCapture(down.pointerId);
  view.onpointermove = view.onpointerup = (event) => {
    const drag = [...start, ...pointOf(event)];
    drags[mode] = lengthOf(drag) < SMALLEST ? null : drag;
    draw();
    if (event.type === "pointermove") return;
    view.onpointermove = view.onpointerup = null;
    if (mode === "bar") field("length").focus();
  };
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("[value=predict]");
  button.disabled = true;
  try {
    const body = new FormData();
    body.append("cut", JSON.stringify(cut()));
    for (const file of files) body.append("pictures", file);
    location.hash = (await (await ask("pictures", body)).json()).id;
    dialog.close();
  } catch (error) {
    Object.assign(get("crop-error"), { textContent: error.message, hidden: false });
  } finally {
    button.disabled = false;
  }
});

get("crop-cancel").addEventListener("click", () => dialog.close());
get("add").addEventListener("click", () => get("chosen").click());
get("chosen").addEventListener("change", ({ target }) => crop(target.files).then(() => { target.value = ""; }));
addEventListener("paste", (event) => crop(event.clipboardData.files));
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  crop(event.dataTransfer.files);
});
// A thumbnail that is dragged by accident would arrive as a dropped picture.
addEventListener("dragstart", (event) => event.preventDefault());
