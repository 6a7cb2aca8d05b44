// The sizes of the run page's panes, and which are closed. The browser keeps both.

const run = document.getElementById("run");
const stacked = matchMedia("(max-width: 860px)");
const [SMALLEST, LARGEST, LEFT_OVER, STEP] = [10, 70, 25, 2]; // percent of the page
const saved = JSON.parse(localStorage.getItem("panes") ?? "{}");

const paneOf = (name) => document.getElementById(`${name}-pane`);
const dividerOf = (name) => run.querySelector(`[data-resizes=${name}]`);
const keyOf = (name) => (stacked.matches ? `${name}-stacked` : name); // a phone's layout is kept apart
const stateOf = (name) => (saved[keyOf(name)] ??= {});
const lengthOf = (element) => (stacked.matches ? element.offsetHeight : element.offsetWidth);
const percent = (pixels) => (100 * pixels) / (lengthOf(run) - 2 * parseFloat(getComputedStyle(run).paddingTop));
const sizeOf = (name) => percent(lengthOf(paneOf(name)));

function show() {
  for (const name of ["timeline", "graph"]) {
    const { size, isClosed } = stateOf(name);
    run.style.setProperty(`--${name}-size`, size ? `${size}%` : "");
    run.classList.toggle(`${name}-closed`, Boolean(isClosed));
    dividerOf(name).ariaOrientation = stacked.matches ? "horizontal" : "vertical";
  }
}

function change(name, changes) {
  Object.assign(stateOf(name), changes);
  localStorage.setItem("panes", JSON.stringify(saved));
  show();
}

function resize(name, size) {
  const other = stacked.matches ? 0 : sizeOf(name === "graph" ? "timeline" : "graph");
  change(name, { size: Math.max(SMALLEST, Math.min(size, LARGEST, 100 - LEFT_OVER - other)), isClosed: false });
}

export function toggle(name) {
  const hadFocus = paneOf(name).contains(document.activeElement);
  change(name, { isClosed: !stateOf(name).isClosed });
  if (hadFocus) paneOf(name).querySelector(stateOf(name).isClosed ? ".reopen" : ".close").focus();
  paneOf(name).querySelector(".row[aria-current]")?.scrollIntoView({ block: "nearest" });
}

for (const divider of run.querySelectorAll("[data-resizes]")) {
  const name = divider.dataset.resizes;
  const sign = name === "graph" ? -1 : 1; // the graph grows to the left
  const placeOf = (event) => percent(stacked.matches ? event.clientY : event.clientX);
  let start;
  divider.addEventListener("pointerdown", (event) => {
    start = { place: placeOf(event), size: sizeOf(name) };
    divider.setPointerCapture(event.pointerId);
  });
  divider.addEventListener("pointermove", (event) => divider.hasPointerCapture(event.pointerId) && resize(name, start.size + sign * (placeOf(event) - start.place)));
  divider.addEventListener("dblclick", () => change(name, { size: undefined, isClosed: false }));
  divider.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (event.altKey || (!direction && event.key !== "Enter")) return;
    event.preventDefault();
    direction ? resize(name, sizeOf(name) + sign * direction * STEP) : toggle(name);
  });
  new ResizeObserver(() => (divider.ariaValueNow = Math.round(sizeOf(name)))).observe(paneOf(name));
}
for (const button of run.querySelectorAll("button[data-pane]")) button.addEventListener("click", () => toggle(button.dataset.pane));
stacked.addEventListener("change", show);
show();
