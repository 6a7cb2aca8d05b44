// The filters of the list. Times are typed in the browser's zone, and the address has them in UTC, so a link means the same anywhere.

const form = document.getElementById("filters");
const span = document.getElementById("span");
const toggle = document.getElementById("more-filters");
const others = document.getElementById("other-filters");
const boxes = [...form.querySelectorAll("[data-moment]")];
const { since, until } = form.elements;
const MILLISECONDS = { m: 60_000, h: 3_600_000, d: 86_400_000 };

function asLocal(text) {
  const [, count, unit] = text.match(/^(\d+)([mhd])$/) ?? [];
  const time = new Date(unit ? Date.now() - count * MILLISECONDS[unit] : text.replace(/ (?=[\d:]{2,5}$)/, "+"));
  return isNaN(time) ? "" : new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

const asUtc = (local) => (isNaN(new Date(local)) ? local : new Date(local).toISOString().replace(":00.000Z", "Z"));

function showBoxes() {
  for (const box of boxes) box.closest("label").hidden = span.value !== "between";
}

span.addEventListener("input", () => {
  const isBetween = span.value === "between";
  for (const box of boxes) form.elements[box.dataset.moment].value = isBetween ? asUtc(box.value) : "";
  if (!isBetween) since.value = span.value;
  showBoxes();
});

for (const box of boxes) {
  const sent = form.elements[box.dataset.moment];
  box.value = asLocal(sent.value);
  box.addEventListener("input", () => (sent.value = asUtc(box.value)));
}

toggle.addEventListener("click", () => {
  others.hidden = !others.hidden;
  toggle.ariaExpanded = !others.hidden;
});

span.value = since.value;
if (until.value || span.selectedIndex < 0) span.value = "between";
showBoxes();
