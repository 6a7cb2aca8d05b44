// The message box: its keys, its attached files, and a draft that outlives a reload.

import { showError } from "./page.js";

const byId = (id) => document.getElementById(id);
const [form, box] = [byId("message-box"), byId("message")];
const storageKey = `message ${byId("run").dataset.address}`;

let files = [];
let sent = null; // the text and the files of the request that is under way

export function show(isEarlier) {
  if (form) byId("goes-to").hidden = !isEarlier || Boolean(form.dataset.obstacle);
}

function save() {
  try {
    sessionStorage.setItem(storageKey, box.value);
  } catch {
    // Too large to keep across a reload. The page still has it.
  }
}

function setFiles(chosen) {
  files = chosen;
  const items = files.map((file) => {
    const remove = Object.assign(document.createElement("button"), { type: "button", className: "plain", textContent: "×" });
    remove.setAttribute("aria-label", `Remove ${file.name}`);
    remove.addEventListener("click", () => {
      setFiles(files.filter((it) => it !== file));
      byId("turn-error").hidden = true;
      box.focus();
    });
    const item = document.createElement("li");
    item.append(Object.assign(document.createElement("span"), { className: "clipped", textContent: file.name }), remove);
    return item;
  });
  byId("attached").replaceChildren(...items);
}

function attach(added) {
  const all = [...files, ...added];
  if (!byId("attach")) return showError(form, "This agent's input has no messages, so it takes no files.");
  if (all.length > form.dataset.most || all.reduce((sum, it) => sum + it.size, 0) > form.dataset.largest) {
    return showError(form, `${[...added].map((it) => it.name).join(", ")} was not attached. ${form.dataset.limits}`);
  }
  byId("turn-error").hidden = true;
  setFiles(all);
  box.focus();
}

// What was typed or attached while the request was under way is kept.
function clearSent() {
  if (box.value.startsWith(sent.text)) box.value = box.value.slice(sent.text.length);
  setFiles(files.filter((it) => !sent.files.includes(it)));
  for (const field of byId("other-input").querySelectorAll("textarea, input, select")) field.value = "";
  byId("other-input").open = false;
  save();
}

function watchFiles() {
  const pane = form.closest(".pane");
  byId("files").addEventListener("change", ({ target }) => {
    attach([...target.files]);
    target.value = "";
  });
  // A spreadsheet copies both its text and a picture of it.
  box.addEventListener("paste", (event) => {
    if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/html") && event.clipboardData.getData("text/plain")) return;
    event.preventDefault();
    attach([...event.clipboardData.files]);
  });
  pane.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  pane.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    attach([...event.dataTransfer.files]);
  });
}

export function watch({ head, showEnd }) {
  if (!form) return;
  box.value ||= sessionStorage.getItem(storageKey) ?? "";
  box.addEventListener("input", () => {
    byId("turn-error").hidden = true;
    save();
  });
  // Safari ends a composition before the keydown of its Enter, which then has this code.
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("click", ({ target }) => {
    if (target.id === "attach") byId("files").click();
    if (target.id !== "to-end") return;
    box.focus();
    showEnd();
  });
  form.addEventListener("htmx:config:request", (event) => {
    if (form.dataset.obstacle) {
      event.preventDefault();
      return byId("turn-note").animate({ color: ["var(--bad)", "var(--quiet)"] }, 1500);
    }
    const { body } = event.detail.ctx.request;
    body.set("after", head()); // so that the same words on a later turn are no repeat
    for (const file of files) body.append("files", file);
    sent = { text: box.value, files };
  });
  form.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
    if (ctx.response.status >= 400) return;
    clearSent();
    if (!ctx.response.headers.has("HX-Redirect")) showEnd();
  });
  watchFiles();
}
