// The page that edits a prompt.

import { showError } from "./page.js";
import { keepDraft } from "./prompt-draft.js";

const form = document.getElementById("prompt");
const changes = document.getElementById("changes");
const texts = [...form.querySelectorAll(".text")];
const isChanged = (box) => box.value !== box.defaultValue;
let isCurrent = false; // whether the changes shown are those of what is typed
let isMeasureWanted = false;

function mark() {
  for (const box of texts) box.classList.toggle("changed", isChanged(box));
}

// The run's page takes the overrides from where its fork panel keeps its own fields.
function measure() {
  const { overrides, messages } = changes.firstElementChild.dataset;
  if (messages !== "0") return showError(form, "An edited message is for this one call. To measure that, edit it in the State tab.");
  const { run, at } = form.dataset;
  const kept = JSON.parse(sessionStorage.getItem(`edits ${run}`) ?? '{"drafts": {}, "settings": {}}');
  kept.drafts[at] ??= [];
  kept.settings[at] = { ...kept.settings[at], "overrides-json": overrides, ...(form.elements.code && { code: form.elements.code.value }) };
  sessionStorage.setItem(`edits ${run}`, JSON.stringify(kept));
  sessionStorage.setItem("opens experiment", run);
  location.assign(`${run}?at=${at}`);
}

form.addEventListener("input", () => {
  isCurrent = false;
  mark();
});
form.addEventListener("htmx:config:request", ({ detail }) => {
  for (const box of texts) if (!isChanged(box)) detail.ctx.request.body.delete(box.name);
});
form.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
  if (ctx.sourceElement === form && ctx.response.status < 400) form.elements.sent.value++; // so the same try can be sent again
  if (ctx.sourceElement === changes && ctx.response.status >= 400) isMeasureWanted = false;
});
changes?.addEventListener("htmx:after:swap", () => {
  isCurrent = true;
  if (isMeasureWanted) measure();
  isMeasureWanted = false;
});
document.getElementById("measure")?.addEventListener("click", () => {
  if (isCurrent) return measure();
  isMeasureWanted = true;
  form.dispatchEvent(new Event("input"));
});
addEventListener("pageshow", mark);
if (changes) keepDraft(form);
for (const box of texts) box.setSelectionRange(box.value.length, box.value.length);
