// The run's name, and the notes on its checkpoints.

const byId = (id) => document.getElementById(id);
const facts = () => byId("facts").firstElementChild.dataset;
const notes = () => JSON.parse(facts().notes);

function markRows() {
  const all = notes();
  for (const tag of byId("rows").querySelectorAll(".noted")) if (!all[tag.parentElement.dataset.checkpoint]) tag.remove();
  for (const [number, { text }] of Object.entries(all)) {
    const row = byId(`row-${number}`);
    const tag = row?.querySelector(".noted") ?? row?.insertBefore(document.createElement("span"), row.querySelector(".gist"));
    if (tag && tag.title !== text) Object.assign(tag, { className: "tag noted", title: text, textContent: `✎ ${text}` });
  }
}

export function show(at) {
  const note = notes()[at];
  const text = note ? `✎ ${note.who}: ${note.text}` : "";
  if (byId("note").textContent !== text) Object.assign(byId("note"), { textContent: text, hidden: !note });
  markRows();
}

function open(dialog, values) {
  for (const [name, value] of Object.entries(values)) dialog.querySelector(`[name=${name}]`).value = value;
  dialog.querySelector("[data-error]").hidden = true;
  dialog.showModal();
}

export function writeNote(at) {
  if (at < 0 || !byId("note-dialog")) return;
  byId("note-at").textContent = at;
  open(byId("note-dialog"), { at, text: notes()[at]?.text ?? "" });
}

export const rename = () => open(byId("name-dialog"), { name: facts().name });

for (const dialog of document.querySelectorAll("dialog.labelling")) {
  dialog.addEventListener("htmx:after:request", (event) => event.detail.ctx.response.status < 400 && dialog.close());
  dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
}
new MutationObserver(markRows).observe(byId("rows"), { childList: true });
