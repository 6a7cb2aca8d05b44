// The forms on an approval: the kind of value, a list's items, what will be sent, and word of an answer that went unused.

import { showError } from "./page.js";

const formOf = (element) => element.closest?.("form[data-decides]");
const firstBox = (within) => [...within.querySelectorAll("textarea, select, input:not([type=hidden], [name=kind])")].find((box) => !box.closest("[hidden]"));
const typedIn = new Set(); // forms with something in them that has not been sent

function changed(form) {
  typedIn.add(form);
  form.querySelector("[data-error]").hidden = true;
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  const sending = form.querySelector(".sending");
  if (!sending) return;
  sending.setAttribute("aria-busy", "true");
  htmx.trigger(sending, "htmx:abort");
  sending.dispatchEvent(new Event("typed"));
}

// The box of JSON starts from what the fields hold, until it has been typed in itself.
function showKind(form, kind) {
  const box = form.elements.json;
  const filled = form.querySelector("[data-kind-of-value=fields]:not([hidden])") && form.querySelector(".sending:not([aria-busy]) pre");
  if (kind === "json" && filled && box.value === box.defaultValue) box.value = box.defaultValue = filled.textContent;
  for (const part of form.querySelectorAll("[data-kind-of-value]")) part.hidden = part.dataset.kindOfValue !== kind;
}

function renumber(list) {
  if (!list.matches(".list")) return;
  for (const [at, item] of [...list.querySelector("ol").children].entries()) {
    const label = `${list.dataset.label}, item ${at + 1}`;
    item.querySelector(":scope > .item > .field > [aria-label]")?.setAttribute("aria-label", label);
    item.querySelector(":scope > [data-remove]").setAttribute("aria-label", `Remove ${label}`);
  }
}

async function addItem(form, list, button) {
  const number = list.matches(".list") ? list.dataset.next++ : 0;
  const query = new URLSearchParams({ decision: form.elements.decision.value, item: `${list.dataset.items}.${number}` });
  const items = list.querySelector("ol");
  const count = items.children.length;
  button.disabled = true;
  await htmx.ajax("GET", `${form.dataset.form}?${query}`, { source: button, target: items, swap: "beforeend" });
  button.disabled = false;
  if (items.children.length === count) return;
  renumber(list);
  (firstBox(items.lastElementChild) ?? button).focus();
  changed(form);
}

function tellUnused(form, words) {
  typedIn.delete(form);
  const card = document.querySelector(`#cards > #approval-${form.dataset.decides}`); // on a run's page the card goes
  if (!card) return showError(null, words, { stays: true });
  const place = card.querySelector("[data-unused]");
  Object.assign(place, { textContent: words, hidden: false }).scrollIntoView({ block: "nearest" });
}

document.addEventListener("input", ({ target }) => {
  const form = formOf(target);
  if (!form) return;
  if (target.name === "kind") showKind(form, target.value);
  if (target.name === "reason") typedIn.add(form);
  else changed(form);
});

document.addEventListener("click", ({ target }) => {
  const form = formOf(target);
  const list = form && target.closest("[data-items]");
  if (list && target.matches("[data-add]")) addItem(form, list, target);
  if (list && target.matches("[data-remove]")) {
    target.closest("li").remove();
    renumber(list);
    list.querySelector(":scope > [data-add]").focus();
    changed(form);
  }
});

// Enter in one of several boxes, or a phone's Go key, would approve an edit that is half made.
document.addEventListener("keydown", (event) => {
  const isPlainEnter = event.key === "Enter" && !event.ctrlKey && !event.metaKey;
  if (isPlainEnter && event.target.matches?.("form[data-decides] :is(label.field, .item) input")) event.preventDefault();
});

// From here on the server's answer says what became of it.
document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  if (ctx.target?.matches?.(".deciding")) typedIn.delete(formOf(ctx.sourceElement));
});

// Before page.js, which would show the refusal in a form that is about to go.
document.addEventListener("htmx:after:request", (event) => {
  const { response, text, sourceElement: form } = event.detail.ctx;
  if (!form.matches("form[data-decides]") || response.status < 400 || !text.startsWith("{")) return;
  const { detail, path } = JSON.parse(text);
  if (response.status === 409 || !form.isConnected) {
    event.preventDefault();
    event.stopImmediatePropagation();
    return tellUnused(form, detail);
  }
  typedIn.add(form);
  const box = [...form.elements].find((it) => it.name === path && it.type !== "hidden");
  (box?.closest("[role=radiogroup]") ?? box)?.setAttribute("aria-invalid", "true"); // a ring on Yes alone would suggest it
}, { capture: true });

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx.sourceElement.matches(".sending") && ctx.status === "swapped") ctx.sourceElement.removeAttribute("aria-busy");
  // A question's form arrives by itself, and must not take the focus. The others replace the button that had it.
  if (ctx.request.method === "GET" && ctx.target?.matches?.(".deciding")) (firstBox(ctx.target) ?? ctx.target.querySelector("button"))?.focus();
});

document.addEventListener("htmx:finally:swap", () => {
  for (const form of [...typedIn].filter((it) => !it.isConnected)) {
    const what = { edit: "edit", respond: "answer" }[form.elements.decision.value] ?? "rejection";
    tellUnused(form, `Your ${what} was not used: the approval was closed before you sent it.`);
  }
});
