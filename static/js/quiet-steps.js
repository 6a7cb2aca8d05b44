// Folds each stretch of quiet steps into its first row. The server says which steps are quiet.

const rows = document.getElementById("rows");
const button = document.getElementById("quiet-steps");
const idle = rows.getElementsByClassName("idle");
const unfolded = new Set(); // checkpoints
let showsAll = localStorage.getItem("quiet steps") === "shown";

// Notes and pass rates are put on a row after it has come.
const isTucked = (row) =>
  !showsAll && !row.hidden && !row.hasAttribute("aria-current") && !unfolded.has(row.dataset.checkpoint) && !row.querySelector(".noted, .odds, .decided");

function stretches() {
  const found = [];
  for (const row of [...idle].filter(isTucked)) {
    const last = found.at(-1)?.at(-1);
    if (last === row.previousElementSibling && last.dataset.namespace === row.dataset.namespace) found.at(-1).push(row);
    else found.push([row]);
  }
  return found;
}

export function fold() {
  const folds = new Map(stretches().flatMap((stretch) => stretch.map((row, index) => [row, index ? 0 : stretch.length])));
  for (const row of [...idle]) {
    const count = folds.get(row);
    const words = count ? `${count} quiet step${count > 1 ? "s" : ""}` : undefined;
    row.classList.toggle("tucked", folds.has(row));
    if (!words) delete row.dataset.folds;
    else if (row.dataset.folds !== words) row.dataset.folds = words;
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
    for (const row of stretch ?? []) unfolded.add(row.dataset.checkpoint);
  });
  new MutationObserver((changes) => changes.some(({ target }) => target.matches(".idle")) && fold()).observe(rows, { childList: true, subtree: true });
}
