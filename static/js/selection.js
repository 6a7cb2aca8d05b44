// The selected runs of the list. They stay selected through live updates and changes of the filters.

import { isTyping, setText, showError } from "./page.js";

const byId = (id) => document.getElementById(id);
const bar = byId("selection");
const results = byId("results");
const deleting = byId("delete-dialog");
const exporting = byId("export-dialog");
const MOST = Number(bar.dataset.most);
const hasReturned = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const selected = new Set(hasReturned ? JSON.parse(sessionStorage.selectedRuns ?? "[]") : []);
let setAside = []; // those that the confirmation left out
let anchor; // the run that was ticked last, from which Shift selects

const boxes = () => [...results.querySelectorAll("[data-pick]")];
const matches = () => boxes().filter((box) => !box.dataset.pick); // the others only lead to a fork that matches
const query = () => new URLSearchParams([...selected].map((id) => ["run", id]));
const counted = () => `${selected.size} run${selected.size === 1 ? "" : "s"}`;

function show() {
  for (const box of boxes()) box.checked = selected.has(box.value);
  const shown = boxes().filter((box) => box.checked).length;
  const all = byId("select-all");
  if (all) {
    all.checked = shown > 0 && matches().every((box) => box.checked);
    all.indeterminate = shown > 0 && !all.checked;
  }
  bar.hidden = !selected.size;
  setText(byId("selected"), `${counted()} selected${shown < selected.size ? `, ${selected.size - shown} not shown` : ""}`);
  byId("compare-selected").ariaDisabled = selected.size !== 2;
  sessionStorage.selectedRuns = JSON.stringify([...selected]);
}

function set(some, isSelected) {
  for (const { value } of some) {
    if (!isSelected) selected.delete(value);
    else if (selected.size < MOST || selected.has(value)) selected.add(value);
    else showError(null, `At most ${MOST} runs can be selected.`);
  }
  setText(byId("report"), "");
  show();
}

function keepOnly(ids) {
  selected.clear();
  for (const id of ids) selected.add(id);
  show();
}

const focusList = () => (byId("select-all") ?? document.querySelector("[data-find]")).focus({ preventScroll: true });

results.addEventListener("click", ({ target, shiftKey }) => {
  if (target.id === "select-all") return set(target.checked ? matches() : boxes(), target.checked);
  if (!target.matches("[data-pick]")) return;
  const all = boxes();
  const from = shiftKey ? all.findIndex((box) => box.value === anchor) : -1;
  const to = all.indexOf(target);
  anchor = target.value;
  set(from < 0 ? [target] : all.slice(Math.min(from, to), Math.max(from, to) + 1), target.checked);
});

document.addEventListener("keydown", (event) => {
  if (isTyping(event.target) || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog")) return;
  const row = event.target.closest(".runs tr");
  const current = row?.querySelector("[data-pick]");
  const move = { j: 1, k: -1, ...(row && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (move) {
    event.preventDefault();
    const all = boxes();
    const next = all[current ? all.indexOf(current) + move : 0];
    next?.focus();
    if (next && current && event.shiftKey) set([current, next], true);
  } else if (event.key === "Enter" && event.target === current) {
    row.querySelector("a").click();
  } else if (event.key === "b" && selected.size) {
    byId(selected.size === 2 ? "compare-selected" : "export-selected").focus();
  }
});

byId("select-none").addEventListener("click", () => {
  focusList();
  keepOnly([]);
});

byId("compare-selected").addEventListener("click", ({ target }) => {
  if (selected.size !== 2) return showError(null, `Select exactly two runs to compare. You have selected ${counted()}.`);
  const [a, b] = selected;
  location.assign(`${target.dataset.address}?${new URLSearchParams({ a, b })}`);
});

byId("export-selected").addEventListener("click", () => {
  setText(exporting.querySelector("h2"), `Export ${counted()}`);
  exporting.querySelector("[data-error]").hidden = true;
  exporting.showModal();
});

// It is fetched, so that a refusal shows here and not as a page in place of the list.
exporting.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (!button || form.ariaBusy) return;
  form.ariaBusy = true;
  setText(form.querySelector("h2"), `Exporting ${counted()}…`);
  try {
    const response = await fetch(`${form.action}?${query()}&format=${button.value}`, { headers: { "HX-Request": "true" } });
    if (response.ok) {
      const href = URL.createObjectURL(await response.blob());
      const download = response.headers.get("Content-Disposition").match(/"(.+)"/)[1];
      Object.assign(document.createElement("a"), { href, download }).click();
      URL.revokeObjectURL(href);
      exporting.close();
    } else showError(form, (await response.json()).detail);
  } catch {
    showError(form, "Forkpoint did not answer. Check that serve is running, then try again.");
  }
  form.ariaBusy = null;
  setText(form.querySelector("h2"), `Export ${counted()}`);
});

byId("delete-selected")?.addEventListener("click", async ({ target }) => {
  deleting.replaceChildren();
  await htmx.ajax("GET", `${target.dataset.address}?${query()}`, { source: target, target: deleting });
  if (!deleting.firstElementChild) return;
  setAside = deleting.firstElementChild.dataset.kept.split(" ").filter(Boolean);
  deleting.showModal();
});

// The runs that could not be deleted stay selected.
function afterDeleting() {
  const report = deleting.querySelector("[data-deleted]");
  if (!report) return;
  const kept = report.dataset.kept.split(" ").filter(Boolean);
  keepOnly([...setAside, ...kept]);
  setText(byId("report"), report.dataset.deleted);
  report.removeAttribute("data-deleted");
  if (!kept.length) deleting.close();
}

deleting.addEventListener("close", () => bar.hidden && focusList());
document.addEventListener("click", ({ target }) => target.matches("[data-closes]") && target.closest("dialog").close());
document.addEventListener("htmx:finally:swap", () => {
  afterDeleting();
  show();
});
show();
