// The fork panel, and the edits typed for each checkpoint. They outlive a refusal, a change of tab and a reload.

import { Editor, textOf } from "./editor.js";
import { showError } from "./page.js";

const byId = (id) => document.getElementById(id);
const panel = byId("fork");
const inspector = byId("inspector");
const storageKey = `edits ${byId("run").dataset.address}`;

// Both by checkpoint, while its panel is open: the edits, and the panel's own fields.
const { drafts, settings } = JSON.parse(sessionStorage.getItem(storageKey) ?? '{"drafts": {}, "settings": {}}');
let at;
let previewTimer;
let onEdit;
let stage = "checking"; // or checked, refused or starting
let warningsSeen = null; // null until a check of this checkpoint has been shown
let hasChangedSince = false; // since the start was sent
let isStartWanted = false; // Ctrl+Enter came during the check
let sent = []; // the drafts of the newest check
let listed = []; // those of the check that is on screen

const pathOf = (node) => JSON.parse(node.dataset.path);
const escaped = (key) => key.replaceAll("~", "~0").replaceAll("/", "~1");
const target = (draft) => (draft.op === "add" ? `${draft.place}/${escaped(draft.key ?? "-")}` : draft.place);
const isReady = (draft) => draft.op !== "add" || (draft.key !== "" && draft.text !== "");

function save() {
  try {
    sessionStorage.setItem(storageKey, JSON.stringify({ drafts, settings }));
  } catch {
    // Too large to keep across a reload. The page still has it.
  }
}

function enter(next, words = { checking: "checking…", starting: "starting…" }[next] ?? "") {
  stage = next;
  isStartWanted = false;
  byId("start-fork").disabled = stage !== "checked";
  byId("check-again").hidden = stage !== "refused";
  byId("fork-busy").textContent = words;
  if (stage !== "refused") offerPermission(null);
  if (stage !== "checking" || panel.hidden) byId("unchecked").hidden = stage !== "refused";
}

// For what the agent was about to do while it loaded.
function offerPermission(name) {
  byId("permission").hidden = !name;
  panel.elements.tool.value = name ?? "";
}

// A refusal brings no list of changes, and an edit that has no editor on screen must still have an undo.
function showRefused() {
  listed = [...(drafts[at] ?? [])];
  const lines = listed.map((draft, index) => {
    const line = byId("unchecked-edit").content.firstElementChild.cloneNode(true);
    line.querySelector("code").textContent = target(draft) || "the whole state";
    line.querySelector("button").dataset.undo = index;
    return line;
  });
  byId("unchecked").replaceChildren(...lines);
  enter("refused");
}

// A start that was asked for during the check goes ahead only if the check brings nothing new to read first.
function showChecked() {
  listed = sent;
  const warnings = [...byId("preview").querySelectorAll(".caution, dt.bad + dd")];
  const unseen = warnings.find((warning) => !warningsSeen?.includes(warning.textContent));
  const hasNews = !warningsSeen || unseen;
  const isWanted = isStartWanted;
  warningsSeen = warnings.map((warning) => warning.textContent);
  if (isWanted || !panel.contains(document.activeElement)) unseen?.scrollIntoView({ block: "nearest" });
  enter("checked", isWanted && hasNews ? "not started: read this first" : "");
  if (isWanted && !hasNews) panel.requestSubmit();
}

function changed(delay = 250) {
  save();
  hasChangedSince = stage === "starting";
  if (hasChangedSince) return;
  sent = (drafts[at] ?? []).filter(isReady);
  const edits = sent.map((draft) => ({ op: draft.op, path: target(draft), text: draft.text, mode: draft.mode }));
  panel.hidden = !drafts[at];
  panel.elements.at.value = byId("fork-at").textContent = at;
  panel.elements.edits.value = JSON.stringify(edits);
  clearTimeout(previewTimer);
  htmx.trigger(byId("preview"), "htmx:abort"); // its answer is for an earlier edit, and would undo a choice
  enter("checking");
  if (panel.hidden) return;
  previewTimer = setTimeout(() => byId("preview").dispatchEvent(new Event("preview")), delay);
}

function showSettings() {
  const saved = settings[at] ?? {};
  panel.reset();
  warningsSeen = null;
  byId("unchecked").hidden = true;
  for (const drawn of ["preview", "choices"]) byId(drawn).replaceChildren();
  for (const box of panel.querySelectorAll("textarea")) box.value = saved[box.name] ?? box.defaultValue;
  for (const name of ["paused", "retry"]) panel.elements[name].checked = name in saved;
  if (saved.code) panel.elements.code.value = saved.code;
  // The preview draws the other fields. Until it comes back, hidden ones hold the choices.
  const drawn = Object.entries(saved).filter(([name]) => !panel.elements.namedItem(name));
  byId("preview").append(...drawn.map(([name, value]) => Object.assign(document.createElement("input"), { type: "hidden", name, value })));
  panel.querySelector("[data-error]").hidden = true;
}

// Each turn of a recorded run has its own context and config.
function takeSettingsOf(frame) {
  for (const [part, text] of Object.entries(JSON.parse(frame?.dataset.settings ?? "{}"))) {
    const box = panel.elements[`${part}-json`];
    if (box.defaultValue === text) continue;
    box.defaultValue = text;
    box.value = settings[at]?.[box.name] ?? text;
    changed(0);
  }
}

function forget() {
  delete drafts[at];
  delete settings[at];
  save();
}

// An edit to a whole value would hide, and undo, an edit to one of its parts.
function overlapping(place, action) {
  const isInside = (draft) => draft.place.startsWith(`${place}/`) || (draft.place === place && draft.op === "add");
  const isAround = (draft) => draft.op !== "add" && (place.startsWith(`${draft.place}/`) || (place === draft.place && action === "add"));
  return drafts[at]?.find((draft) => (action === "edit" && isInside(draft)) || isAround(draft));
}

function undo(draft) {
  Editor.of(draft)?.close();
  drafts[at] = drafts[at].filter((other) => other !== draft);
  changed(0);
}

const attach = (node, draft) => new Editor(node, draft, { onChange: () => changed(), onUndo: () => undo(draft) });

function withoutOverride(index) {
  const left = JSON.parse(panel.elements["overrides-json"].value).toSpliced(index, 1);
  return left.length ? JSON.stringify(left, null, 1) : "";
}

function discard() {
  for (const draft of drafts[at]) Editor.of(draft)?.close();
  forget();
  showSettings();
  changed();
}

function moveTo(number) {
  const moved = drafts[at];
  const { reroute, retry, ...fields } = settings[at] ?? {};
  settings[number] ??= fields;
  discard();
  propose(number, moved);
}

// The buttons that the check draws.
function press({ id, dataset }) {
  const fields = panel.elements;
  if (dataset.undo) return undo(listed[dataset.undo]);
  if (dataset.drafts) return stage === "checked" && propose(at, JSON.parse(dataset.drafts));
  if (dataset.moveTo) return moveTo(Number(dataset.moveTo));
  if (id === "strict") fields.models.value = fields.tools.value = "strict";
  else if ("reroute" in dataset) fields.reroute.checked = true;
  else if (dataset.reset) fields[dataset.reset].value = fields[dataset.reset].defaultValue;
  else if (dataset.override && stage === "checked") fields["overrides-json"].value = withoutOverride(Number(dataset.override));
  else return;
  panel.dispatchEvent(new Event("input"));
}

// One value can be on screen twice, in a message and in its list of fields. The first gets the editor.
function attachAll() {
  const nodes = [...inspector.querySelectorAll("[data-path]")];
  for (const draft of drafts[at] ?? []) {
    const node = Editor.of(draft) ? null : nodes.find((candidate) => pathOf(candidate) === draft.place);
    if (node) attach(node, draft);
  }
}

async function act(node, action) {
  const place = pathOf(node);
  const known = action !== "add" && drafts[at]?.find((draft) => draft.place === place && draft.op !== "add");
  if (known) return Editor.of(known)?.focus();
  const other = overlapping(place, action);
  if (other) return showError(null, `That overlaps your edit to ${other.place || "the whole state"}. Undo that edit first.`);
  onEdit();
  const draft = { op: { edit: "replace" }[action] ?? action, place, text: "", mode: "json" };
  if (action === "add" && node.dataset.kind === "dict") draft.key = "";
  if (action === "add" && node.querySelector(":scope > details > .parts > .card")) draft.text = '{"type": "human", "content": ""}';
  const checkpoint = at;
  try {
    if (action === "edit") Object.assign(draft, await textOf(node));
  } catch (error) {
    return showError(null, error.message);
  }
  if (checkpoint !== at || (action !== "add" && drafts[at]?.some((other) => other.place === place && other.op !== "add"))) return;
  (drafts[at] ??= []).push(draft);
  changed(0);
  if (node.isConnected) attach(node, draft).focus();
  else attachAll();
}

function showRefusal(path, detail) {
  const all = drafts[at] ?? [];
  const culprits = typeof path === "string" ? all.filter((draft) => `${path}/`.startsWith(`${target(draft)}/`)) : [];
  for (const draft of all) Editor.of(draft)?.showError(draft === culprits.at(-1) ? detail : "");
}

// As the panel grows it must not cover the box that is being typed in, nor move another value under an aimed pointer.
function keepTypingInView() {
  let aimedAt = null;
  inspector.addEventListener("pointermove", ({ target }) => (aimedAt = target.closest("[data-act], button")));
  for (const name of ["pointerleave", "click", "input"]) inspector.addEventListener(name, () => (aimedAt = null));
  new ResizeObserver(() => {
    const editor = document.activeElement.closest(".editor");
    if (editor && (!aimedAt || editor.parentElement.contains(aimedAt))) editor.scrollIntoView({ block: "nearest" });
  }).observe(panel);
}

export function showAt(number) {
  if (number !== at) {
    at = number;
    showSettings();
    changed(0);
  }
  takeSettingsOf(inspector.querySelector(".frame"));
  attachAll();
}

export function open(number) {
  drafts[number] ??= [];
  changed(0);
}

// Selects a checkpoint and opens its panel with these edits. They take the place of earlier ones to the same values.
export function propose(number, proposed = []) {
  const isReplaced = (draft) => proposed.some((it) => it.op !== "add" && `${draft.place}/`.startsWith(`${it.place}/`));
  for (const draft of (drafts[number] ?? []).filter(isReplaced)) Editor.of(draft)?.close();
  drafts[number] = [...(drafts[number] ?? []).filter((draft) => !isReplaced(draft)), ...proposed.map((it) => ({ text: "", mode: "json", ...it }))];
  save();
  if (number === at) {
    changed(0);
    attachAll();
  }
  document.dispatchEvent(new CustomEvent("checkpoint-wanted", { detail: number }));
}

export function watch(callbacks) {
  ({ onEdit } = callbacks);
  if (byId("run").matches(".read-only")) return;
  inspector.addEventListener("click", (event) => {
    const control = event.target.closest("[data-act]");
    const isSelecting = event.detail > 0 && control?.tagName !== "BUTTON" && !getSelection().isCollapsed;
    if (control && !isSelecting) act(control.closest("[data-path]"), control.dataset.act);
  });
  inspector.addEventListener("keydown", (event) => {
    const isInOtherForm = event.target.closest("form");
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !panel.hidden && !isInOtherForm) panel.requestSubmit();
  });
  inspector.addEventListener("htmx:finally:swap", () => inspector.querySelector(".frame")?.dataset.at === String(at) && attachAll());

  panel.addEventListener("input", () => {
    const { edits, ...fields } = Object.fromEntries(new FormData(panel));
    settings[at] = fields;
    changed();
  });
  panel.addEventListener("click", ({ target }) => press(target));
  byId("fork-options").addEventListener("toggle", ({ target }) => target.open && target.scrollIntoView({ block: "nearest" }));
  panel.addEventListener("htmx:finally:swap", () => (byId("fork-at").textContent = panel.querySelector("[data-from]")?.dataset.from ?? at));
  keepTypingInView();
  panel.addEventListener("htmx:after:request", (event) => {
    const { response, sourceElement } = event.detail.ctx;
    if (sourceElement.id === "preview") sourceElement.classList.toggle("stale", response.status >= 400);
    if (response.status < 400) showRefusal();
    if (response.status < 400 && sourceElement === panel) forget();
  });
  panel.addEventListener("htmx:config:request", (event) => {
    if (event.target !== panel) return;
    if (stage === "checked") return enter("starting");
    event.preventDefault();
    isStartWanted = stage === "checking";
  });
  panel.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    const isAnswered = ctx.response?.status < 400 && !ctx.status.startsWith("error");
    if (ctx.sourceElement === panel && !isAnswered) {
      enter("checked");
      if (hasChangedSince) changed(0);
    } else if (ctx.sourceElement.id === "preview" && ctx.request.signal.reason?.name !== "AbortError") {
      isAnswered ? showChecked() : showRefused();
    }
  });
  byId("check-again").addEventListener("click", () => changed(0));
  addEventListener("pageshow", ({ persisted }) => persisted && stage === "starting" && location.reload());

  // The file was saved, a worker came back, or a tool was allowed.
  let version = byId("agent-version").textContent.trim();
  new MutationObserver(() => {
    const before = version;
    version = byId("agent-version").textContent.trim();
    if (version !== before && at !== undefined) changed(0);
  }).observe(byId("agent-version"), { subtree: true, childList: true, characterData: true });
  panel.addEventListener("refused", ({ detail }) => {
    showRefusal(detail.path, detail.detail);
    offerPermission(detail.permission);
  });
  byId("discard").addEventListener("click", discard);
}
