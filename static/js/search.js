// The find box. The server searches; this marks the matches and moves between them.

import { setText } from "./page.js";

const byId = (id) => document.getElementById(id);
const address = byId("run").dataset.address;
const [box, report] = [byId("find"), byId("find-report")];
const LOOKS_LIKE_CEL = /\b(state|ran|next)(\.\w|\.$|\[)|\bin (state|ran|next)\b|^!?(has|size)\(|[=!]=|&&|\|\||\w\s*[<>]=?\s*-?\d/;
const TABS = ["state", "calls", "prompt", "logs"];

let page;
let chosenMode; // by a click or by the address; otherwise it is guessed from what is typed
let asked = null; // { mode, text }
let matches = new Map();
let stops = [];
let isAnswered = false;
let request;
let searchedHead;
let refreshTimer;

const mode = () => chosenMode ?? (LOOKS_LIKE_CEL.test(box.value) ? "where" : "text");
const isTyped = () => asked?.text === box.value && asked.mode === mode();

export const query = () => (asked ? { [asked.mode]: asked.text } : {});

export function readAddress(parameters) {
  const named = ["where", "text"].find((name) => parameters.get(name));
  if (named === asked?.mode && (!named || parameters.get(named) === asked.text)) return;
  box.value = named ? parameters.get(named) : "";
  chosenMode = undefined;
  if (named && named !== mode()) chosenMode = named;
  ask();
}

function ask() {
  asked = box.value.trim() ? { mode: mode(), text: box.value } : null;
  showAnswer({});
  return search();
}

async function search() {
  request?.abort();
  const own = (request = asked && new AbortController());
  show();
  if (!own) return;
  searchedHead = page.head();
  const options = { signal: own.signal, headers: { "HX-Request": "true" } };
  const answer = await fetch(`${address}find/?${new URLSearchParams(query())}`, options)
    .then((response) => response.json())
    .catch(() => ({ detail: "Forkpoint did not answer. Check that serve is running, then press Enter." }));
  if (own !== request) return;
  request = null;
  showAnswer(answer);
  show();
}

function showAnswer({ matches: found, warnings = [], detail, offset }) {
  isAnswered = Boolean(found);
  matches = new Map(found?.map(([number, turns, places]) => [number, { turns, places }]));
  stops = [...matches.keys()].filter((number) => matches.get(number).turns);
  box.setAttribute("aria-invalid", Boolean(detail));
  Object.assign(report, { textContent: detail ?? warnings.join(" "), className: detail ? "problem" : "caution" });
  report.hidden = !report.textContent;
  if (offset !== undefined) {
    const [letters, code] = [[...asked.text], document.createElement("code")];
    const fault = Object.assign(document.createElement("mark"), { textContent: letters[offset] ?? " " });
    code.append(letters.slice(0, offset).join(""), fault, letters.slice(offset + 1).join(""));
    report.append(code);
  }
  markRows();
}

function markRows() {
  for (const row of byId("rows").querySelectorAll(matches.size ? ".row" : ".match")) {
    const match = matches.get(Number(row.dataset.checkpoint));
    row.classList.toggle("match", Boolean(match));
    row.classList.toggle("turn", Boolean(match?.turns));
  }
}

function drawMarks() {
  const canvas = byId("marks");
  if (!matches.size && !canvas.hasMarks) return;
  canvas.hasMarks = matches.size > 0;
  const pen = canvas.getContext("2d");
  canvas.width = canvas.clientWidth;
  pen.fillStyle = getComputedStyle(canvas).color;
  for (const [number, { turns }] of matches) {
    pen.fillRect(Math.round((number / Math.max(1, page.head())) * (canvas.width - 3)), 0, 3, turns ? 5 : 2);
  }
}

function tally() {
  if (!isAnswered) return request ? "searching…" : "";
  if (!stops.length) return "no matches";
  const nth = stops.indexOf(page.selected()) + 1;
  const places = matches.get(page.selected())?.places ?? [];
  const where = asked.mode === "where" ? ` · true at ${matches.size} checkpoint${matches.size > 1 ? "s" : ""}` : places.length ? ` · in ${places.join(", ")}` : "";
  return `${nth ? `${nth} of ${stops.length}` : `${stops.length} found`}${where}`;
}

export function show() {
  setText(byId("find-mode"), mode() === "where" ? "CEL" : "text");
  box.classList.toggle("cel", mode() === "where");
  setText(byId("find-count"), tally());
  byId("find-previous").hidden = byId("find-next").hidden = !stops.length;
  byId("break-when")?.toggleAttribute("hidden", mode() !== "where" || !box.value.trim() || page.hasEnded());
  drawMarks();
  // A run that is going is searched again, but never while a search is under way.
  if (isAnswered && !request && searchedHead !== page.head()) {
    refreshTimer ??= setTimeout(() => {
      refreshTimer = undefined;
      if (isAnswered && !request) search();
    }, 1000);
  }
}

export function jump(direction) {
  const from = page.selected();
  const at = direction > 0 ? (stops.find((number) => number > from) ?? stops[0]) : (stops.findLast((number) => number < from) ?? stops.at(-1));
  if (at === undefined) return;
  const tab = TABS.find((name) => matches.get(at).places.includes(name));
  page.go({ at, isFollowing: false, ...(tab ? { tab: tab === "state" ? "changes" : tab } : {}) });
}

async function submit(direction) {
  if (!isTyped() || !isAnswered) {
    const searching = ask();
    page.go({}, "pushState");
    await searching;
  }
  jump(direction);
}

export function watch(callbacks) {
  page = callbacks;
  box.addEventListener("keydown", (event) => event.key === "Enter" && submit(event.shiftKey ? -1 : 1));
  box.addEventListener("input", () => {
    if (!box.value) chosenMode = undefined;
    if (!box.value && asked) submit(1);
    show();
  });
  byId("find-mode").addEventListener("click", () => {
    chosenMode = mode() === "where" ? "text" : "where";
    box.focus();
    if (box.value) submit(1);
    show();
  });
  byId("find-previous").addEventListener("click", () => jump(-1));
  byId("find-next").addEventListener("click", () => jump(1));
  byId("break-when")?.addEventListener("click", ({ target }) => {
    htmx.ajax("POST", `${address}break-when/`, { source: target, swap: "none", values: { break_when: box.value } });
    if (!isTyped()) ask().then(() => page.go({}));
  });
  new MutationObserver(markRows).observe(byId("rows"), { childList: true });
  new ResizeObserver(drawMarks).observe(byId("marks"));
}
