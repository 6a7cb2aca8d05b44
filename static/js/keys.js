// The run page's keys, and the buttons that do the same.

import * as fork from "./fork.js";
import * as labels from "./labels.js";
import { isTyping } from "./page.js";
import * as panes from "./panes.js";
import * as quietSteps from "./quiet-steps.js";
import * as search from "./search.js";
import * as timeline from "./timeline.js";
import * as tree from "./tree.js";

const byId = (id) => document.getElementById(id);
const inspector = byId("inspector");
let view, go, select;
let isStateWanted = false;

function startFork() {
  if (view.at < 0) return;
  go({ tab: "state", isFollowing: false }, "pushState");
  if (byId("fork-here")) fork.open(view.at);
  isStateWanted = true;
  focusState();
}

// The state may have to load first.
function focusState() {
  if (view.tab !== "state") isStateWanted = false;
  if (!isStateWanted || !byId(`shown-${view.at}-state`)) return;
  isStateWanted = false;
  if (!isTyping(document.activeElement)) tree.focusFirst(inspector.querySelector(".tab"));
}

function moveTab(direction) {
  const tabs = [...inspector.querySelectorAll(".tabs a")].map((link) => link.dataset.tab);
  go({ tab: tabs.at((tabs.indexOf(view.tab) + direction) % tabs.length) ?? view.tab });
}

const move = (direction) => select(timeline.neighbour(view.at, direction));
const KEYS = {
  ArrowUp: () => move(-1),
  k: () => move(-1),
  ArrowDown: () => move(1),
  j: () => move(1),
  ArrowLeft: () => moveTab(-1),
  ArrowRight: () => moveTab(1),
  Home: () => select(0),
  End: () => go({ isFollowing: true }),
  f: startFork,
  z: () => select(timeline.toggleFoldAround(view.at)),
  q: quietSteps.toggle,
  "[": () => panes.toggle("timeline"),
  "]": () => panes.toggle("graph"),
  n: () => search.jump(1),
  p: () => search.jump(-1),
  m: () => labels.writeNote(view.at),
  "?": () => byId("keys").showModal(),
};
const BUTTONS = { back: KEYS.k, forward: KEYS.j, follow: KEYS.End, help: KEYS["?"], "fork-here": startFork, "write-note": KEYS.m, rename: labels.rename, "quiet-steps": KEYS.q };

export function watch(page) {
  ({ view, go, select } = page);
  document.addEventListener("checkpoint-wanted", ({ detail: at }) => select(at, at === view.at ? "replaceState" : "pushState"));
  document.addEventListener("click", (event) => BUTTONS[event.target.id]?.());
  new MutationObserver(() => isStateWanted && setTimeout(focusState)).observe(inspector, { childList: true });
  document.addEventListener("keydown", (event) => {
    const isSliding = event.target.id === "slider" && event.key.length > 1;
    if (event.ctrlKey || event.metaKey || event.altKey || isTyping(event.target) || isSliding || document.querySelector("dialog[open]")) return;
    if (event.defaultPrevented) return;
    if (inspector.contains(event.target) && tree.move(event)) event.preventDefault();
    else if (event.key === "Escape" && event.target.closest("#inspector .node")) byId(byId("timeline").checkVisibility() ? "timeline" : "forward").focus();
    else if (Object.hasOwn(KEYS, event.key)) {
      event.preventDefault();
      KEYS[event.key]();
    }
  });
}
