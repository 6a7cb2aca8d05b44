// The chosen row of a comparison. It is in the address, so a reload and Back show the same.

import { isTyping } from "./page.js";

const pairs = document.getElementById("pairs");
const detail = document.getElementById("detail");
const opening = Number(pairs.dataset.selected);
let selected = opening;

function mark(block) {
  pairs.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const row = document.getElementById(`pair-${selected}`);
  row?.setAttribute("aria-current", "true");
  row?.scrollIntoView({ block });
}

function select(number) {
  selected = number;
  mark("nearest");
  htmx.ajax("GET", `${detail.dataset.address}&row=${number}`, { source: detail, target: detail });
}

pairs.addEventListener("click", (event) => {
  const row = event.target.closest("[data-row]");
  if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", row.href);
  select(Number(row.dataset.row));
});

document.addEventListener("keydown", (event) => {
  const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (!move || isTyping(event.target) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  const row = document.getElementById(`pair-${selected + move}`);
  if (!row) return pairs.scrollBy(0, move * 60); // which loads the part that has it
  history.replaceState(null, "", row.href);
  select(selected + move);
});

addEventListener("popstate", () => select(Number(new URLSearchParams(location.search).get("row") ?? opening)));
mark("center");
