// The Conversation tab: what stays in view as it is loaded again, the reply that is arriving, and each message's buttons.

import * as fork from "./fork.js";
import { showError } from "./page.js";
import * as versions from "./versions.js";

const byId = (id) => document.getElementById(id);
const inspector = byId("inspector");
const address = byId("run").dataset.address;
const shownAt = () => inspector.querySelector(".frame")?.dataset.at;
const facts = () => byId("facts").firstElementChild.dataset;
const scroller = () => byId("transcript") && byId("tab");
const MOST_BEHIND = 150; // the server keeps at most 200 messages in place

let view;
let isAtEnd = true; // as the reader left it, whatever has arrived since
let lastTop = 0;
let wanted = null; // the message to bring into view once its checkpoint is shown: { at, index, place, isRetry }
const sizes = new ResizeObserver(() => keepEnd());

function keepEnd() {
  if (!scroller()) return;
  if (scroller().scrollTop < lastTop) noteScroll(); // the reader's own event may still be to come
  if (isAtEnd && !inspector.querySelector(".editor")) scroller().scrollTop = scroller().scrollHeight;
  lastTop = scroller().scrollTop;
}

export function stickToEnd() {
  [isAtEnd, lastTop] = [true, 0];
  keepEnd();
}

export const isFarBehind = () => !isAtEnd && byId("transcript")?.childElementCount > MOST_BEHIND;

// An editor belongs to its checkpoint, so a conversation that has one is drawn anew for another.
export function beforeLoad({ at, isSameCheckpoint, isFollowing, isWanted }) {
  const shown = isWanted && byId("transcript");
  const isKept = Boolean(shown) && (isSameCheckpoint || !inspector.querySelector(".editor"));
  const staysPut = isKept && (isSameCheckpoint || (isFollowing && !isAtEnd));
  if (wanted?.at !== String(at)) wanted = null;
  const message = wanted?.index ?? (staysPut ? shown.dataset.start : undefined);
  return { isKept, staysPut, isFollowing, namespace: shown?.dataset?.namespace, query: message === undefined ? {} : { message } };
}

export function afterLoad({ staysPut, isFollowing, namespace }) {
  placeQuestions();
  sizes.disconnect();
  if (!scroller()) return;
  for (const element of [scroller(), byId("transcript"), byId("arriving")]) sizes.observe(element);
  showArriving();
  versions.show();
  if (wanted?.at === shownAt()) return reveal();
  if (staysPut && namespace === byId("transcript").dataset.namespace) return keepEnd();
  stickToEnd();
  if (!isFollowing) showMarked();
}

// What the step added is shown from its start, if it is too long to show whole.
function showMarked() {
  const first = byId("transcript").querySelector(":scope > .marked");
  const hidden = first ? scroller().getBoundingClientRect().top - first.getBoundingClientRect().top : 0;
  if (hidden <= 0) return;
  isAtEnd = false;
  scroller().scrollTop -= hidden + 8;
}

function reveal() {
  const { index, place, isRetry } = wanted;
  wanted = null;
  if (isRetry) return showRetry();
  const part = [...inspector.querySelectorAll("[data-path]")].find((it) => JSON.parse(it.dataset.path) === place);
  const target = part ?? inspector.querySelector(`.message[data-index="${index}"]`);
  if (!target) return stickToEnd();
  isAtEnd = false;
  part?.closest("details")?.setAttribute("open", "");
  target.scrollIntoView({ block: part ? "nearest" : "start" });
  (part?.querySelector(".editor textarea:not([hidden])") ?? target.querySelector(".versions a"))?.focus({ preventScroll: !part });
  if (!part) noteScroll();
}

// The panel may remember a choice to reuse the recorded replies.
function showRetry() {
  const panel = byId("fork");
  const mode = panel.elements.models;
  if (mode) mode.value = "live";
  panel.elements.retry.checked = true;
  panel.dispatchEvent(new Event("input"));
  stickToEnd();
  panel.tabIndex = -1;
  panel.focus();
}

// Only scrolling up leaves the end: a growing reply also moves the end away.
function noteScroll() {
  const { scrollTop, scrollHeight, clientHeight } = scroller();
  if (scrollHeight - scrollTop - clientHeight < 4) isAtEnd = true;
  else if (scrollTop < lastTop) isAtEnd = false;
  lastTop = scrollTop;
}

// A reply that has ended stays until the checkpoint that has it is shown.
function showArriving() {
  const place = byId("arriving");
  if (!place) return;
  const replies = [...byId("streams").querySelectorAll(`[data-after="${shownAt()}"]`)];
  if (!replies.length && place.dataset.after === shownAt() && view.isFollowing && facts().head !== shownAt()) return;
  const html = replies.map((it) => it.outerHTML).join("");
  place.dataset.after = shownAt();
  if (place.drawn !== html) place.replaceChildren(...replies.map((it) => it.cloneNode(true)));
  place.drawn = html;
}

// What the run asks is under the end of the conversation while that is shown, and otherwise under the timeline.
function placeQuestions() {
  const [asking, home] = [byId("asking"), byId("asking-place")];
  const isUnderChat = Boolean(scroller()) && view.at === Number(facts().head) && byId("fork").hidden;
  if (isUnderChat === (asking.parentElement !== home) || asking.contains(document.activeElement)) return;
  if (isUnderChat) byId("turn").before(asking);
  else home.append(asking);
}

export function hear() {
  placeQuestions();
  showArriving();
  versions.refresh();
}

async function propose(button) {
  const message = button.closest(".message");
  const part = Math.max(0, [...message.querySelectorAll(".part[data-path]")].indexOf(button.closest(".part")));
  const query = new URLSearchParams({ at: shownAt(), index: message.dataset.index, role: message.dataset.role, part });
  const response = await fetch(`${address}messages/${button.dataset.propose}/?${query}`, { headers: { "HX-Request": "true" } });
  const { at, index, drafts, detail } = await response.json();
  if (!response.ok) return showError(null, detail);
  wanted = { at: String(at), index, place: drafts[0]?.place, isRetry: !drafts.length };
  const isShown = String(at) === shownAt();
  fork.propose(at, drafts);
  if (isShown && wanted) reveal();
}

async function toggleRaw(button) {
  const isRaw = button.getAttribute("aria-pressed") !== "true";
  button.setAttribute("aria-pressed", isRaw);
  isAtEnd = false;
  for (const words of button.closest(".message").querySelectorAll("[data-written]")) {
    words.classList.toggle("is-raw", isRaw);
    if (!isRaw || words.querySelector(".written")) continue;
    const target = words.appendChild(Object.assign(document.createElement("div"), { className: "written" }));
    await htmx.ajax("GET", words.dataset.written, { source: target, target });
  }
  if (scroller()) noteScroll();
}

// Earlier messages come in above what is being read, which must not move.
function holdPlace(button) {
  const next = button.nextElementSibling ?? button.parentElement.nextElementSibling;
  const top = next.getBoundingClientRect().top;
  isAtEnd = false;
  new MutationObserver((changes, observer) => {
    observer.disconnect();
    if (next.isConnected) scroller().scrollTop += next.getBoundingClientRect().top - top;
    versions.show();
  }).observe(button.parentElement, { childList: true });
}

export function watch(page) {
  ({ view } = page);
  new MutationObserver(placeQuestions).observe(byId("fork"), { attributeFilter: ["hidden"] });
  inspector.addEventListener("scroll", ({ target }) => target === scroller() && noteScroll(), { capture: true, passive: true });
  inspector.addEventListener("click", ({ target }) => {
    if (target.matches("[data-propose]")) propose(target).catch(() => showError(null, "Forkpoint did not answer. Check that serve is running, then try again."));
    else if (target.matches("[data-raw]")) toggleRaw(target);
    else if (target.matches(".earlier > .more")) holdPlace(target);
    else if (target.closest(".transcript :is(summary, .more)")) isAtEnd = false;
  });
  const index = new URLSearchParams(location.search).get("message");
  if (/^\d+$/.test(index)) wanted = { at: shownAt(), index };
  afterLoad({ isFollowing: ["queued", "running"].includes(facts().status) && !new URLSearchParams(location.search).has("at") });
}
