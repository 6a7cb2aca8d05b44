// The run page: which checkpoint and tab are shown, kept in step with the address, the keys and the socket.

import * as backlog from "./backlog.js";
import * as blame from "./blame.js";
import * as conversation from "./conversation.js";
import * as fork from "./fork.js";
import { showGraph } from "./graph.js";
import * as keys from "./keys.js";
import * as labels from "./labels.js";
import * as messageBox from "./message-box.js";
import { isTyping } from "./page.js";
import * as search from "./search.js";
import * as timeline from "./timeline.js";

// An agent inside a step is drawn with `plan` only where the timeline shows that it plans.
function agentGraph(plans) {
  const edges = [["think", "act", false], ["act", "think", true], ["act", "finish", true]];
  if (plans) edges.unshift(["plan", "think", false], ["act", "plan", true]);
  return { nodes: [...new Set(edges.flatMap((edge) => edge.slice(0, 2)))], edges };
}

const byId = (id) => document.getElementById(id);
const address = byId("run").dataset.address;
const inspector = byId("inspector");
const facts = () => byId("facts").firstElementChild.dataset;
const head = () => Number(facts().head);
const frame = () => inspector.querySelector(".frame");

// With no tab chosen, a checkpoint shows its first: the conversation if there is one.
const view = { at: -1, tab: "", isTabChosen: false, isFollowing: true };
const askedTab = () => (view.isTabChosen ? view.tab : "");
const firstTab = () => inspector.querySelector(".tabs a")?.dataset.tab ?? "";
let loading = false;
let isStale = false;
let lastLoad = 0; // in milliseconds

function readAddress() {
  const query = new URLSearchParams(location.search);
  view.isFollowing = !query.has("at");
  view.at = view.isFollowing ? head() : Number(query.get("at"));
  view.isTabChosen = query.has("tab");
  view.tab = query.get("tab") ?? firstTab();
  search.readAddress(query);
  blame.readAddress(query);
}

function go(changes, remember = "replaceState") {
  if ("tab" in changes && changes.tab !== view.tab) view.isTabChosen = changes.tab !== firstTab();
  Object.assign(view, changes);
  view.at = view.isFollowing ? head() : Math.max(0, Math.min(view.at, head()));
  const query = new URLSearchParams({ ...(view.isFollowing ? {} : { at: view.at }), ...(view.isTabChosen ? { tab: view.tab } : {}), ...search.query(), ...blame.query() });
  history[remember](null, "", query.size ? `?${query}` : address);
  show();
}

const select = (at, remember) => go({ at, isFollowing: false }, remember);

function show() {
  showControls();
  if (view.isFollowing) timeline.scrollToEnd();
  else timeline.reveal(view.at);
  load();
}

function showControls() {
  timeline.mark(view.at);
  byId("slider").max = Math.max(0, head());
  byId("slider").value = view.at;
  byId("follow").hidden = view.isFollowing || !["queued", "running", "paused"].includes(facts().status);
  search.show();
  labels.show(view.at);
  messageBox.show(view.at < head());
}

// One request at a time, and then one more if anything has changed meanwhile.
async function load(refresh = false) {
  isStale ||= refresh;
  const isShown = frame()?.dataset.at === String(view.at) && frame().asked === askedTab();
  if (loading || view.at < 0 || (isShown && !isStale)) return;
  const [at, tab] = [view.at, askedTab()];
  const started = performance.now();
  [loading, isStale] = [true, false];
  const focused = inspector.contains(document.activeElement) && document.activeElement.dataset.tab;
  const reading = conversation.beforeLoad({ at, isSameCheckpoint: isShown, isFollowing: view.isFollowing, isWanted: view.tab === "conversation" });
  const query = new URLSearchParams({ at, tab, ...reading.query });
  await htmx.ajax("GET", `${address}inspector/?${query}`, { source: inspector, target: inspector, swap: isShown || reading.isKept ? "innerMorph" : "innerHTML" });
  [loading, lastLoad] = [false, performance.now() - started];
  if (frame()?.dataset.at === String(at)) {
    frame().asked = tab;
    if (!view.isTabChosen) view.tab = firstTab();
    if (focused && !isShown) inspector.querySelector(".tabs [aria-current]").focus();
    showPlace();
    conversation.afterLoad(reading);
  }
  if (isStale || at !== view.at || tab !== askedTab()) (view.isFollowing && tab === askedTab() ? loadAtLeisure(false) : load());
}

// While a run is going, the timeline keeps up with every step, and the inspector only as fast as it can be
// read, or more slowly still if the machine is busy. Pages that follow runs on the same server share its time.
let leisure;
function loadAtLeisure(refresh) {
  isStale ||= refresh;
  const pause = view.tab === "conversation" ? Math.max(300, 10 * lastLoad) : Math.max(900, 60 * lastLoad);
  const shared = Math.min(10000, 500 * (Number(facts().followers) - 1));
  if (facts().status !== "running") load();
  else leisure ??= setTimeout(() => ((leisure = undefined), load()), frame() ? Math.max(Math.min(5000, pause), shared) : 0);
}

function showPlace() {
  const shown = frame()?.dataset;
  const [scope, ran, next] = ["scope", "ran", "next"].map((name) => JSON.parse(shown?.[name] ?? "[]"));
  const graphs = JSON.parse(facts().graphs);
  const named = shown?.kind === "smolagents" && scope.length ? agentGraph(next.includes("plan") || timeline.scopeHas(Number(shown.at), "plan")) : graphs[scope.join("|")];
  // A node can call several graphs, and only the first is known by the node's name.
  const own = !scope.length || [...ran, ...next].every((name) => named?.nodes.includes(name)) ? named : null;
  showGraph(byId("graph"), own ?? graphs[""], {
    ...(own ? { ran, next } : { next: scope.slice(0, 1) }),
    breakpoints: JSON.parse(facts().breakpoints),
    onPick: (node) => htmx.ajax("POST", `${address}breakpoint/`, { source: byId("graph"), swap: "none", values: { node } }),
  });
  if (shown) fork.showAt(Number(shown.at));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-checkpoint], a[data-open], a[data-tab]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const tab = new URL(link.href).searchParams.get("tab") ?? view.tab;
  if (event.target.matches("[data-fold]")) timeline.toggleFold(link);
  else if (link.dataset.tab) go({ tab }, "pushState");
  else go({ at: Number(link.dataset.checkpoint ?? link.dataset.open), tab, isFollowing: false }, "pushState");
});

byId("slider").addEventListener("input", (event) => select(Number(event.target.value)));

addEventListener("popstate", () => {
  readAddress();
  show();
});

// Step and Resume mean "from where I see it", so two presses with no news between them are one.
let messages = 0;
byId("heading").addEventListener("htmx:config:request", (event) => event.detail.ctx.request.body.set("seen", messages));

// A live update never moves what the user is looking at or typing into.
let wasOpen = false;
byId("socket").addEventListener("htmx:ws:after:message:incoming", () => {
  messages += 1;
  const isReading = view.tab === "conversation" ? conversation.isFarBehind() : inspector.querySelector(".tab")?.contains(document.activeElement);
  if (view.isFollowing && isReading && view.at !== head()) go({ isFollowing: false });
  if (view.isFollowing) view.at = head();
  conversation.hear();
  showControls();
  showPlace();
  if (view.isFollowing && !isTyping(document.activeElement)) timeline.scrollToEnd(); // last, since it lays the page out
  const isOpen = Boolean(byId(`open-${view.at}`));
  loadAtLeisure(isOpen || wasOpen);
  wasOpen = isOpen;
});

backlog.watch(byId("socket"));
search.watch({ go, head, selected: () => view.at, hasEnded: () => ["finished", "failed", "cancelled"].includes(facts().status) });
blame.watch({ go });
keys.watch({ view, go, select });
readAddress();
if (frame()) frame().asked = askedTab();
timeline.watch({ selected: () => view.at, isFollowing: () => view.isFollowing, onScrollAway: () => view.isFollowing && select(view.at) });
fork.watch({ onEdit: () => select(Number(frame().dataset.at)) });
messageBox.watch({
  head,
  showEnd: () => {
    conversation.stickToEnd();
    go({ isFollowing: true, tab: firstTab() === "conversation" ? "conversation" : view.tab }, view.isFollowing ? "replaceState" : "pushState");
  },
});
show();
showPlace();
conversation.watch({ view });
