// The rows: marking the selection, folding scopes, and the socket's cursor.

import { shortenIn } from "./names.js";
import * as quietSteps from "./quiet-steps.js";

const scroller = document.getElementById("timeline");
const rows = document.getElementById("rows");
const folded = new Set();
const [CHUNK, MOST_ROWS, NEAR] = [50, 500, 150]; // a gap stands for CHUNK rows

const rowOf = (number) => document.getElementById(`row-${number}`);
const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;

export const scrollToEnd = () => (scroller.scrollTop = scroller.scrollHeight);

export function mark(number) {
  rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rowOf(number)?.setAttribute("aria-current", "step");
  quietSteps.fold();
}

export function reveal(number) {
  const gap = [...rows.querySelectorAll(".gap")].findLast((element) => Number(element.dataset.first) <= number);
  if (rowOf(number)) rowOf(number).scrollIntoView({ block: "nearest" });
  else if (gap) {
    gap.dispatchEvent(new Event("wanted"));
    rows.wanted = number;
  }
}

// The next checkpoint in a direction, passing over those that are folded away.
export function neighbour(number, direction) {
  let next = number + direction;
  const isPassed = (row) => row && (row.hidden || (row.matches(".tucked") && row !== rows.lastElementChild));
  while (isPassed(rowOf(next))) next += direction;
  return next;
}

export function scopeHas(number, name) {
  const namespace = rowOf(number)?.dataset.namespace;
  return [...rows.querySelectorAll(".row")].some((row) => row.dataset.namespace === namespace && row.querySelector(".name").textContent === name);
}

// Parallel branches take turns on the timeline. A row that does not follow one of its own says whose it is.
function labelBranches() {
  const headers = new Map();
  for (const row of rows.querySelectorAll(".row:not(.depth-0)")) {
    const { namespace, checkpoint } = row.dataset;
    if (row.querySelector("[data-fold]")) headers.set(namespace, checkpoint);
    if (row.isLabelled || !headers.has(namespace) || headers.get(namespace) === checkpoint) continue;
    row.isLabelled = true;
    const above = row.previousElementSibling;
    const follows = above.dataset.namespace === namespace && !above.querySelector(".whose");
    if (follows || above.dataset.enclosing?.includes(JSON.stringify(namespace))) continue;
    const tag = Object.assign(document.createElement("span"), { className: "tag whose", textContent: `in ${headers.get(namespace)}` });
    row.querySelector(".name").after(tag);
  }
}

export function toggleFold(row) {
  if (!folded.delete(row.dataset.namespace)) folded.add(row.dataset.namespace);
  applyFolds();
  quietSteps.fold();
}

// Folds or unfolds the scope that a checkpoint is in, and gives the row that heads it.
export function toggleFoldAround(number) {
  const header = [...rows.querySelectorAll(".row:has([data-fold])")].find((row) => row.dataset.namespace === rowOf(number)?.dataset.namespace);
  if (header) toggleFold(header);
  return header ? Number(header.dataset.checkpoint) : number;
}

function applyFolds() {
  for (const row of rows.querySelectorAll(".row:not(.depth-0)")) {
    const isHeader = Boolean(row.querySelector("[data-fold]"));
    const isFolded = folded.has(row.dataset.namespace);
    row.classList.toggle("folded", isHeader && isFolded);
    row.hidden = (isFolded && !isHeader) || JSON.parse(row.dataset.enclosing).some((name) => folded.has(name));
  }
}

// Rows differ in height, and folded ones have none.
function numberAtHeight(all, height) {
  const shown = all.filter((row) => !row.classList.contains("tucked") || row.dataset.folds);
  let [low, high] = [0, shown.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (shown[middle].getBoundingClientRect().bottom > height) high = middle;
    else low = middle + 1;
  }
  return Number(shown[low].dataset.checkpoint);
}

// Every row on the page slows every frame, so those far from the eye, the selection and the end become gaps again.
function shed(selected) {
  const all = [...rows.querySelectorAll(".row")];
  if (all.length <= MOST_ROWS || folded.size) return;
  const numberAt = (index) => Number(all[index].dataset.checkpoint);
  const { top, bottom } = scroller.getBoundingClientRect();
  const kept = [[selected, selected], [numberAtHeight(all, top), numberAtHeight(all, bottom)], Array(2).fill(numberAt(all.length - 1))];
  const chunks = [];
  for (let index = 0; index + CHUNK <= all.length; index++) {
    const first = numberAt(index);
    if (numberAt(index + CHUNK - 1) !== first + CHUNK - 1 || kept.some(([from, to]) => first > from - NEAR && first < to + NEAR)) continue;
    const going = all.slice(index, index + CHUNK);
    chunks.push({ first, going, height: going.reduce((sum, row) => sum + row.offsetHeight, 0) });
    index += CHUNK - 1;
  }
  for (const { first, going, height } of chunks) {
    const gap = document.getElementById("gap").content.firstElementChild.cloneNode();
    gap.dataset.first = first;
    gap.style.height = `${height}px`;
    gap.setAttribute("hx-get", gap.getAttribute("hx-get") + first);
    going[0].before(gap);
    for (const row of going) row.remove();
    htmx.process(gap);
  }
}

const nodeNames = () => Object.values(JSON.parse(document.getElementById("facts").firstElementChild.dataset.graphs)).flatMap((graph) => graph.nodes);
const shortenNames = (places) => shortenIn(places.flatMap((place) => [...(place.querySelectorAll?.(".row > .name") ?? [])]), nodeNames);

// A pane that shrinks keeps in view what was there: the end, or the selected row.
function keepInView(selected, isFollowing) {
  let height = scroller.clientHeight;
  new ResizeObserver(() => {
    const top = rowOf(selected())?.getBoundingClientRect().top - scroller.getBoundingClientRect().top;
    if (scroller.clientHeight < height && isFollowing()) scrollToEnd();
    else if (top >= 0 && top < height) reveal(selected());
    height = scroller.clientHeight;
  }).observe(scroller);
}

export function watch({ selected, isFollowing, onScrollAway }) {
  keepInView(selected, isFollowing);
  // Only the user's own scrolling counts: new rows also move the end away.
  for (const kind of ["wheel", "touchmove", "pointerup"]) {
    scroller.addEventListener(kind, () => setTimeout(() => isAtEnd() || onScrollAway(), 100), { passive: true });
  }
  labelBranches();
  shortenNames([scroller]);
  quietSteps.watch();
  const tail = document.getElementById("tail");
  new MutationObserver(() => shortenNames([tail])).observe(tail, { childList: true, characterData: true, subtree: true });
  new MutationObserver((changes) => {
    labelBranches();
    shortenNames(changes.flatMap((change) => [...change.addedNodes]));
    if (folded.size) applyFolds();
    mark(selected());
    if (rowOf(rows.wanted)) reveal(rows.wanted);
    if (rowOf(rows.wanted)) rows.wanted = undefined;
    shed(selected());
  }).observe(rows, { childList: true });

  // A socket that connects again says what the page has, so that no row is missed or doubled.
  for (const kind of ["htmx:ws:before:connection", "htmx:ws:after:message:incoming"]) {
    document.getElementById("socket").addEventListener(kind, ({ detail: { connection } }) => {
      connection.url = connection.url.replace(/after=-?\d+/, `after=${rows.lastElementChild?.dataset.checkpoint ?? -1}`);
    });
  }
}
