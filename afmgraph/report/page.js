const get = (id) => document.getElementById(id);
const data = JSON.parse(get("data").textContent);
const view = get("view");
const pictures = view.querySelectorAll("image");
const [left, top, width, height] = view.getAttribute("viewBox").split(" ").map(Number);
const BOND_NAMES = ["bond", "single", "double", "triple"];
const REACH = 1.2; // Å from a click to its atom

let centre = { x: left + width / 2, y: top + height / 2 }; // of the zoom; y is down, as in SVG

function showHeight() {
  const chosen = get("height").valueAsNumber;
  pictures.forEach((picture, index) => {
    picture.style.visibility = index === chosen ? "visible" : "hidden";
  });
  get("height-text").textContent = data.heights[chosen] ?? "";
  get("height").setAttribute("aria-valuetext", data.heights[chosen] ?? "");
}

function showZoom() {
  const zoom = Number(get("zoom").value);
  const [w, h] = [width / zoom, height / zoom];
  const x = Math.min(Math.max(centre.x - w / 2, left), left + width - w);
  const y = Math.min(Math.max(centre.y - h / 2, top), top + height - h);
  view.setAttribute("viewBox", `${x} ${y} ${w} ${h}`);
  get("bar").hidden = data.bar === null;
  get("bar").textContent = `${data.bar / zoom} Å`;
}

function showAtom() {
  const atom = get("atom").valueAsNumber;
  const position = data.positions[atom];
  get("details").replaceChildren();
  get("cursor").setAttribute("r", position ? 0.75 : 0);
  if (position) {
    centre = { x: position[0], y: -position[1] };
    get("cursor").setAttribute("cx", centre.x);
    get("cursor").setAttribute("cy", centre.y);
    for (const [term, text] of Object.entries(details(atom))) {
      if (!text) continue;
      get("details").appendChild(document.createElement("dt")).textContent = term;
      get("details").appendChild(document.createElement("dd")).textContent = text;
    }
  }
  showZoom();
}

function details(atom) {
  const guess = data.guessed[atom] ? `, a guess within ${data.groups[atom]}` : "";
  return {
    Element: data.elements[atom] + (data.inferred[atom] ? ", inferred, not seen" : guess),
    Confidence: !data.inferred[atom] && confidence(data.confidences[atom]),
    Charge: data.charges[atom] && `${data.charges[atom] > 0 ? "+" : ""}${data.charges[atom]}`,
    Position: lengths(data.positions[atom]),
    Instrument: data.instrument && lengths(data.instrument[atom]),
    Molecule: data.molecules[atom] ? `#${data.molecules[atom]}` : "none, a stray atom",
    Bonds: data.bonds.flatMap((pair, bond) => bondDetails(atom, pair, bond)).join("\n"),
  };
}

function bondDetails(atom, pair, bond) {
  if (!pair.includes(atom)) return [];
  const other = pair[0] + pair[1] - atom;
  const name = `${BOND_NAMES[data.orders[bond]]} to ${data.elements[other]} ${other}`;
  const inferred = data.inferred[atom] || data.inferred[other];
  return `${name}: ${inferred ? "inferred" : confidence(data.bondConfidences[bond])}`;
}

function confidence(value) {
  return value.toFixed(2) + (value < data.doubtfulBelow ? ", doubtful" : "");
}

function lengths(values) {
  return `${values.map((value) => value.toFixed(2)).join(", ")} Å`;
}

function pickAtom(event) {
  centre = new DOMPoint(event.clientX, event.clientY).matrixTransform(view.getScreenCTM().inverse());
  let [nearest, least] = ["", REACH];
  data.positions.forEach(([x, y], atom) => {
    const distance = Math.hypot(x - centre.x, y + centre.y);
    if (distance < least) [nearest, least] = [atom, distance];
  });
  get("atom").value = nearest;
  showAtom();
}

get("height").max = Math.max(pictures.length - 1, 0);
get("height").hidden = pictures.length < 2;
get("heights").hidden = pictures.length === 0;
get("atom").max = data.elements.length - 1;
get("atoms").hidden = data.elements.length === 0;

get("height").addEventListener("input", showHeight);
get("zoom").addEventListener("input", showZoom);
get("atom").addEventListener("input", showAtom);
get("overlay").addEventListener("input", ({ target }) => {
  get("graph").style.display = target.checked ? "" : "none";
});
view.addEventListener("click", pickAtom);
showHeight();
showZoom();
