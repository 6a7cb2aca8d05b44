// Folds each stretch of quiet steps into its first row. The server says which steps are quiet.

const rows = document.getElementById("rows");
const button = document.getElementById("quiet-steps");
const idle = rows.getElementsByClassName("idle");
const unfolded = new Set(); // the ids of rows
let showsAll = localStorage.getItem("quiet steps") === "shown";

function stretches() {
  if (showsAll || !idle.length) return [];
  // Notes and pass rates are put on a row after it has come.
  const kept = new Set([...rows.querySelectorAll("[aria-current], .noted, .odds, .decided")].map((it) => it.closest(".row")));
  const found = [];
  for (const row of [...idle]) {
    if (row.hidden || kept.has(row) || unfolded.has(row.id)) continue;
    const last = found.at(-1)?.at(-1);
    if (last === row.previousElementSibling && last.getAttribute("data-namespace") === row.getAttribute("data-namespace")) found.at(-1).push(row);
    else found.push([row]);
  }
  return found;
}

// Each tucked row, with the length of its stretch if it is the first, and else 0.
let folds = new Map();

export function fold() {
  const before = folds;
  folds = new Map(stretches().flatMap((stretch) => stretch.map((row, index) => [row, index ? 0 : stretch.length])));
  for (const row of new Set([...before.keys(), ...folds.keys()])) {
    const count = folds.get(row);
    if (count === before.get(row)) continue;
    row.classList.toggle("tucked", folds.has(row));
    if (count) row.dataset.folds = `${count} quiet step${count > 1 ? "s" : ""}`;
    else row.removeAttribute("data-folds");
  }
  const words = showsAll || unfolded.size ? "Fold quiet" : "Show all";
  if (button.hidden !== !idle.length) button.hidden = !idle.length;
  if (button.textContent !== words) button.textContent = words;
}

export function toggle() {
  showsAll = !showsAll && !unfolded.size;
  unfolded.clear();
  localStorage.setItem("quiet steps", showsAll ? "shown" : "folded");
  fold();
  rows.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

export function watch() {
  rows.addEventListener("click", ({ target }) => {
    const stretch = stretches().find(([first]) => first.contains(target));
    for (const row of stretch ?? []) unfolded.add(row.id);
  });
  new MutationObserver((changes) => changes.some(({ target }) => target.matches(".idle")) && fold()).observe(rows, { childList: true, subtree: true });
}
