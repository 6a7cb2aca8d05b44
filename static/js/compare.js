// The chosen row of a comparison. It is in the address, so a reload and Back show the same.
// New steps can change how the rows pair up, so across a live update a row is known by its checkpoints.

import { isTyping } from "./page.js";

const pairs = document.getElementById("pairs");
const detail = document.getElementById("detail");
const opening = Number(pairs.dataset.selected);
let selected = opening;
let before; // the chosen row and the top one in view, as they were before an update

const rowAt = (number) => document.getElementById(`pair-${number}`);
const rowLike = ({ a, b }) => pairs.querySelector(a ? `[data-a="${a}"]` : `[data-b="${b}"]`);

function mark() {
  pairs.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rowAt(selected)?.setAttribute("aria-current", "true");
}

function showDetail() {
  htmx.ajax("GET", `${document.getElementById("detail-address").dataset.address}&row=${selected}`, { source: detail, target: detail });
}

function select(number) {
  selected = number;
  mark();
  rowAt(selected)?.scrollIntoView({ block: "nearest" });
  showDetail();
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
  const row = rowAt(selected + move);
  if (!row) return pairs.scrollBy(0, move * 60); // which loads the part that has it
  history.replaceState(null, "", row.href);
  select(selected + move);
});

const socket = document.getElementById("socket");
socket.addEventListener("htmx:ws:before:message:incoming", () => {
  const edge = pairs.getBoundingClientRect().top;
  const top = [...pairs.querySelectorAll("[data-row]")].find((row) => row.getBoundingClientRect().bottom > edge);
  before = { chosen: rowAt(selected) && { ...rowAt(selected).dataset }, top: top && { ...top.dataset, y: top.getBoundingClientRect().top - edge } };
});

socket.addEventListener("htmx:ws:after:message:incoming", () => {
  const top = before.top && rowLike(before.top);
  if (top) pairs.scrollBy(0, top.getBoundingClientRect().top - pairs.getBoundingClientRect().top - before.top.y);
  const row = before.chosen ? rowLike(before.chosen) : !detail.firstElementChild && rowAt(0);
  if (!row) return;
  selected = Number(row.dataset.row);
  mark();
  if (before.chosen && before.chosen.row !== row.dataset.row) history.replaceState(null, "", row.href);
  if (before.chosen?.a !== row.dataset.a || before.chosen?.b !== row.dataset.b) showDetail();
});

document.addEventListener("htmx:finally:swap", mark);
addEventListener("popstate", () => select(Number(new URLSearchParams(location.search).get("row") ?? opening)));
mark();
if (rowAt(selected)) pairs.scrollTop = rowAt(selected).offsetTop - pairs.clientHeight / 2;
