// The address after # names a file, whose scan is shown. Without one, the night is.
import { cardOf, focusCard, neighbour, nightKey, showNight } from "./night.js";
import { keepCurrent, openScan, scanKey } from "./scan.js";
import { ask, get, say } from "./server.js";

const POLL = 1000; // ms
let id = "";
let scrolled = 0; // the gallery

function route() {
  const before = id;
  id = location.hash.match(/^#([0-9a-f]+)$/)?.[1] ?? "";
  if (!before) scrolled = scrollY;
  get("night").hidden = Boolean(id);
  get("scan").hidden = get("steps").hidden = !id;
  say("");
  openScan(id);
  scrollTo(0, id ? 0 : scrolled);
  if (!id) focusCard(before);
}

function go(step) {
  const card = neighbour(id, step);
  if (card) location.hash = card.id;
}

async function poll(night = { version: "" }) {
  let lapse = null;
  try {
    const response = await ask(`night?version=${night.version}`);
    if (response.status !== 204) showNight(night = await response.json());
    await keepCurrent(cardOf(id));
  } catch {
    lapse = "The workbench has ended, so this page is no longer kept up to date. Start it again, and open its new link.";
  }
  const trouble = lapse ?? night.trouble;
  Object.assign(get("trouble"), { textContent: trouble, hidden: !trouble });
  setTimeout(poll, night.unread ? POLL / 4 : POLL, night);
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.altKey || get("cropper").open) return;
  if (event.key === "Escape" && id) location.hash = "";
  if (event.target.matches("input:not([type=checkbox]), select, textarea")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!id) nightKey(event);
  else if (step) go(step);
  else scanKey(event);
});
get("newer").addEventListener("click", () => go(-1));
get("older").addEventListener("click", () => go(1));
route();
poll();
