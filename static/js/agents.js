// The graph beside the start form. Breakpoints set here go with the new run.

import { showGraph } from "./graph.js";

const breakpoints = new Set(JSON.parse(document.querySelector("input[name=breakpoints]")?.value ?? "[]"));

function onPick(name) {
  if (!breakpoints.delete(name)) breakpoints.add(name);
  show();
}

function show() {
  const container = document.getElementById("graph");
  if (!container) return;
  showGraph(container, JSON.parse(container.dataset.graphs)[""], { breakpoints: [...breakpoints], onPick: "fixed" in container.dataset ? null : onPick });
  for (const input of document.querySelectorAll("input[name=breakpoints]")) input.value = JSON.stringify([...breakpoints]);
}

document.addEventListener("htmx:ws:after:message:incoming", show);
show();
document.querySelector(".agent-link[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
document.querySelector(".saved [aria-current]")?.focus();
