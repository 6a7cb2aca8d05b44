// The exported file's page: a family, a timeline, and one step. The address after # says where it is.

const byId = (id) => document.getElementById(id);
const tag = (text, kind = "") => text && make(`span.tag.${kind}`, text);
const seconds = (value) => value !== null && value !== undefined && (value < 1 ? `${Math.round(value * 1000)} ms` : `${Number(value).toFixed(1)} s`);
const section = (title, ...body) => make("section.part", make("h3", title), ...body);
const view = { run: null, rows: [], row: null, tab: "changes" };

const TABS = {
  changes: (step) => step.changes && [
    step.edits.length > 0 && section("Edited in this fork", paged(step.edits, showChange)),
    step.changes.length ? paged(step.changes, showChange) : make("p.quiet", "This step changed nothing."),
  ],
  state: (step) => step.changes && [
    step.lost.map((lost) => make("p.failure", `Not saved: ${lost.path} (${lost.type})`)),
    show(null, step.state, 2),
    step.sends !== null && show("sends", step.sends, 2),
  ],
  calls: (step) => step.calls.length > 0 && paged(step.calls, showCall),
  logs: (step) => step.logs.length > 0 && paged(step.logs, (log) => section(`${log.node} ${log.kind}`, make("pre.text", log.text))),
  approvals: (step) => step.approvals.length > 0 && paged(step.approvals, showApproval),
};

function showChange(change) {
  const sides = ["old", "new"].filter((side) => side in change);
  const what = sides.length === 2 ? "changed" : sides[0] === "new" ? "added" : "removed";
  return section([make("code", change.path || "the state"), " ", make("small", what)], sides.map((side) => make(`div.${side}`, show(null, change[side], 2))));
}

function showCall(call) {
  const tokens = call.input_tokens !== null && `${call.input_tokens} in, ${call.output_tokens} out`;
  return section(
    [tag(call.kind), call.name, tag(call.source), call.status !== "finished" && tag(call.status, "bad"), make("small", [seconds(call.seconds), tokens].filter(Boolean).join(" · "))],
    show("request", call.request, 2),
    (call.result !== null || call.status === "finished") && show("result", call.result),
    call.partial && showPlain("streamed so far", call.partial),
    call.error && make("pre.failure", call.error),
  );
}

function showApproval(approval) {
  return section(
    [tag(approval.kind), approval.tool, tag(approval.decision ?? approval.status), approval.decided_by && make("small", `by ${approval.decided_by}, ${approval.decided_at}`)],
    show("asked", approval.value, 2),
    approval.answer !== null && showPlain("answer", approval.answer),
    approval.reason && showPlain("reason", approval.reason),
  );
}

function overview(run) {
  return [
    make("h2", "The run"),
    make("p.quiet", `${run.id} · ${run.origin === "import" ? "imported" : "started"} ${new Date(run.created_at).toLocaleString()}`),
    run.parent && make("p", `A fork of ${run.parent.run} at checkpoint ${run.parent.checkpoint}.`),
    run.error && section("Error", make("pre.failure", run.error)),
    run.status === "finished" && section("Output", show(null, run.output, 2)),
    ["input", "turns", "config", "context"].map((part) => run[part] !== null && JSON.stringify(run[part]).length > 2 && section(part[0].toUpperCase() + part.slice(1), showPlain(null, run[part]))),
    run.notes.length > 0 && section("Notes", run.notes.map((note) => make("p.remark", `At ${note.checkpoint}, ${note.author}: ${note.text}`))),
  ];
}

function stepDetail({ step, title, note }) {
  const tabs = Object.entries(TABS).map(([name, draw]) => [name, draw(step)]).filter(([, body]) => body);
  const [chosen, body] = tabs.find(([name]) => name === view.tab) ?? tabs[0] ?? [null, make("p.quiet", "Nothing was recorded.")];
  const buttons = tabs.map(([name]) => button(name === chosen ? "chosen" : "", () => go({ tab: name }), name));
  return [
    make("h2", step.changes ? `Checkpoint ${step.number}, after ${title}` : `${title}, unfinished after checkpoint ${step.after}`),
    step.next?.length > 0 && make("p.quiet", `Next: ${step.next.join(", ")}`),
    step.imported && make("p.quiet", "This step was imported, so its calls and logs were not recorded."),
    note && make("p.remark", `${note.author}: ${note.text}`),
    make("div.choices", buttons),
    make("div", body),
  ];
}

function rowOf(step, key, run) {
  const title = [...step.scope, step.ran.filter((name) => name !== "__start__").join(", ") || "input"].join(" › ");
  const note = run.notes.find((it) => it.checkpoint === step.number);
  const hasFailed = step.calls.some((call) => call.status === "failed") || step.logs.some((log) => log.kind === "traceback");
  const element = button(
    step.run && step.run !== run.id ? "line.inherited" : "line", () => go({ at: key }),
    make("span.count", String(step.number ?? "…")), make("b", title), make("span.glimpse", step.summary),
    !step.changes && tag("unfinished"), step.edits?.length > 0 && tag("edited", "fork"), hasFailed && tag("error", "bad"), note && tag("note", "caution"),
    [...new Set([...step.calls.map((call) => call.source), ...step.approvals.map((it) => it.decision ?? it.status)])].map((text) => tag(text)),
    make("small", seconds(step.seconds)),
  );
  if (step.changes) element.dataset.checkpoint = step.number;
  const words = [title, step.summary, note?.text, ...step.calls.map((call) => call.name)].join(" ").toLowerCase();
  return { key, step, title, note, element, words };
}

function familyMember(member) {
  const parent = exported.runs.find((it) => it.id === member.parent?.run);
  member.depth = parent ? Math.min(parent.depth + 1, 8) : 0;
  const words = member.name ?? (member.parent ? `fork at ${member.parent.checkpoint}${member.edit ? `: ${member.edit}` : ""}` : "original");
  const element = button(member === view.run ? "line.chosen" : "line", () => go({ run: member.id, at: "run" }), make("span.glimpse", words), make("small", member.status));
  element.style.paddingLeft = `${10 + 12 * member.depth}px`;
  element.title = words;
  return element;
}

function openRun(run) {
  view.run = run;
  view.rows = [
    { key: "run", words: "", element: button("line", () => go({ at: "run" }), make("span.count"), make("b", "The run"), make("span.glimpse", "input, output and settings")) },
    ...run.timeline.map((place) => exported.checkpoints[place]).map((step) => rowOf(step, String(step.number), run)),
    ...run.unfinished.map((step) => rowOf(step, `after-${step.after}`, run)),
  ];
  const tokens = run.usage.input_tokens + run.usage.output_tokens;
  document.title = `${run.agent}: ${run.name ?? run.title}`;
  byId("heading").replaceChildren(...make("div",
    make("h1", run.agent, " ", run.name), make("span.glimpse", run.title),
    run.parent && tag(`fork at ${run.parent.checkpoint}`, "fork"), run.origin === "import" && tag("imported"), tag(run.label), tag(sandboxOf(run)),
    tag(run.status, run.status === "failed" ? "bad" : ""),
    make("small", [tokens && `${tokens} tokens`, seconds(run.seconds), `exported from Forkpoint on ${exported.exported_at.slice(0, 10)}`].filter(Boolean).join(" · ")),
  ).children);
  byId("family").replaceChildren(make("div", exported.runs.map(familyMember)));
  byId("family").hidden = exported.runs.length < 2;
  filter();
}

// In blocks, which the browser lays out only when they come into view.
function filter() {
  const sought = byId("filter").value.toLowerCase();
  const elements = view.rows.filter((row) => row.words.includes(sought)).map((row) => row.element);
  const blocks = Array.from({ length: Math.ceil(elements.length / 100) }, (_, at) => make("div.hundred", elements.slice(at * 100, at * 100 + 100)));
  byId("rows").replaceChildren(...(blocks.length ? blocks : [make("p.quiet.inner", "No step matches.")]));
}

function go(changes) {
  location.replace(`#${new URLSearchParams({ run: view.run.id, at: view.row.key, tab: view.tab, ...changes })}`);
  draw();
}

function draw() {
  if (view.hash === location.hash) return;
  const asked = new URLSearchParams((view.hash = location.hash).slice(1));
  const run = exported.runs.find((it) => it.id === asked.get("run")) ?? exported.runs.find((it) => it.id === exported.run);
  if (run !== view.run) openRun(run);
  view.row?.element.classList.remove("chosen");
  view.row = view.rows.find((row) => row.key === asked.get("at")) ?? view.rows[0];
  view.tab = asked.get("tab") ?? view.tab;
  view.row.element.classList.add("chosen");
  view.row.element.scrollIntoView({ block: "nearest" });
  byId("detail").replaceChildren(make("div", view.row.step ? stepDetail(view.row) : overview(run)));
}

addEventListener("hashchange", draw);
addEventListener("keydown", (event) => {
  const move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (!move || event.target === byId("filter") || event.ctrlKey || event.metaKey) return;
  const shown = view.rows.filter((row) => row.element.isConnected), next = shown[shown.indexOf(view.row) + move];
  if (next) go({ at: next.key });
  event.preventDefault();
});
byId("filter").addEventListener("input", filter);
draw();

function sandboxOf(run) {
  if (run.executor) return "own executor: variables not recorded";
  if (run.sandbox_from === null) return "not sandboxed";
  return `smolagents code sandboxed ${run.sandbox === "os" ? "by the OS" : "in Monty"}${run.sandbox_from ? ` after ${run.sandbox_from}` : ""}`;
}
