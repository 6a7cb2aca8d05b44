// One edit, in the place where its value is shown: a text box, or a code editor for code.

import { focusNode } from "./tree.js";

const template = document.getElementById("editor");
const editors = new WeakMap();
let ace;

export async function textOf(node) {
  const response = await fetch(`${template.dataset.text}?${new URLSearchParams({ value: node.dataset.value })}`, { headers: { "HX-Request": "true" } });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function loadScript(name) {
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: template.dataset.ace + name, onload, onerror }));
  });
}

async function loadAce() {
  await loadScript("ace.js");
  window.ace.config.set("useStrictCSP", true);
  await loadScript("mode-python.js");
  return window.ace;
}

export class Editor {
  static of(draft) {
    const editor = editors.get(draft);
    return editor?.element.isConnected ? editor : undefined;
  }

  constructor(node, draft, { onChange, onUndo }) {
    editors.set(draft, this);
    Object.assign(this, { node, draft, onChange });
    this.element = template.content.firstElementChild.cloneNode(true);
    const [key, box, asJson] = [".new-key", "textarea", ".as-json"].map((selector) => this.element.querySelector(selector));
    this.box = box;
    box.value = draft.text;
    box.setAttribute("aria-label", `New value for ${draft.place.replace(/^#\d+/, "the result") || "the state"}`);
    box.addEventListener("input", () => this.set({ text: box.value }));
    key.hidden = draft.key === undefined;
    key.value = draft.key ?? "";
    key.addEventListener("input", () => this.set({ key: key.value }));
    asJson.checked = draft.mode === "json";
    asJson.addEventListener("change", () => this.switchMode(asJson.checked));
    this.element.querySelector(".undo").addEventListener("click", onUndo);

    const isCode = node.classList.contains("code") && draft.op === "replace";
    box.hidden = draft.op === "remove";
    asJson.parentElement.hidden = box.hidden || isCode;
    this.element.querySelector(".removal").hidden = !box.hidden;
    if (draft.op !== "add") node.classList.add(draft.op === "remove" ? "removed" : "editing");
    node.append(this.element);
    if (isCode && draft.mode === "text") this.useCodeEditor();
  }

  set(changes) {
    Object.assign(this.draft, changes);
    this.onChange();
  }

  switchMode(isJson) {
    try {
      const value = isJson ? JSON.stringify(this.box.value) : JSON.parse(this.box.value);
      if (typeof value === "string") this.box.value = value;
    } catch {
      // Not JSON yet: keep what is typed.
    }
    this.set({ mode: isJson ? "json" : "text", text: this.box.value });
  }

  async useCodeEditor() {
    const library = await (ace ??= loadAce());
    const hadFocus = document.activeElement === this.box;
    const place = document.createElement("div");
    this.box.before(place);
    this.box.hidden = true;
    this.code = library.edit(place, {
      value: this.box.value,
      mode: "ace/mode/python",
      wrap: true,
      minLines: 3,
      maxLines: 24,
      fontSize: 12,
      showPrintMargin: false,
      showFoldWidgets: false,
      displayIndentGuides: false,
      highlightActiveLine: false,
      useWorker: false,
    });
    this.code.textInput.getElement().setAttribute("aria-label", "Code to run");
    this.code.renderer.setScrollMargin(5, 5);
    this.code.commands.addCommand({ name: "leave", bindKey: "Esc", exec: () => this.element.querySelector(".undo").focus() });
    this.code.on("change", () => this.set({ text: this.code.getValue() }));
    if (hadFocus) this.code.focus();
  }

  focus() {
    const key = this.element.querySelector(".new-key");
    if (this.code) this.code.focus();
    else (this.box.hidden ? this.element.querySelector(".undo") : key.hidden ? this.box : key).focus();
    if (!this.box.value.includes("\n") && this.box.value.length < 40) this.box.select();
    this.element.scrollIntoView({ block: "nearest" });
  }

  showError(detail) {
    Object.assign(this.element.querySelector(".problem"), { textContent: detail, hidden: !detail });
  }

  close() {
    const hadFocus = this.element.contains(document.activeElement);
    this.code?.destroy();
    if (this.draft.op !== "add") this.node.classList.remove("removed", "editing");
    this.element.remove();
    if (hadFocus) focusNode(this.node);
  }
}
