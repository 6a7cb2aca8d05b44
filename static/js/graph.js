// Draws a graph as SVG. Names only ever become text.

import { shortNames } from "./names.js";
import { setText } from "./page.js";

const HEIGHT = 28;
const SMALLEST_SCALE = 0.875; // a wider graph scrolls, so that its text can be read

function make(parent, tag, attributes = {}) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const isEnd = (name) => name === "__start__" || name === "__end__";
const cut = (label) => (label.length > 32 ? `${label.slice(0, 15)}…${label.slice(-16)}` : label);

function layOut(graph) {
  const layout = new dagre.graphlib.Graph({ multigraph: true });
  layout.setGraph({ nodesep: 36, ranksep: 30, marginx: 30, marginy: 12 });
  const ids = new Map(graph.nodes.map((name, index) => [name, `n${index}`]));
  const short = shortNames(graph.nodes);
  for (const [name, id] of ids) {
    const label = isEnd(name) ? name.slice(2, -2) : cut(short.get(name) ?? name);
    layout.setNode(id, { name, label, width: label.length * 7.3 + 30, height: HEIGHT });
  }
  graph.edges.forEach(([from, to, isConditional, label], index) => {
    if (from === to) return void (layout.node(ids.get(from)).loop = { isConditional });
    const size = label ? { width: label.length * 6.5, height: 12, labelpos: "c" } : {};
    layout.setEdge(ids.get(from), ids.get(to), { isConditional, text: label, ...size }, `e${index}`);
  });
  dagre.layout(layout);
  return layout;
}

function smooth(points) {
  const middle = (a, b) => `${(a.x + b.x) / 2} ${(a.y + b.y) / 2}`;
  const bends = points.slice(1, -1).map((point, index) => `Q${point.x} ${point.y} ${middle(point, points[index + 2])}`);
  return `M${points[0].x} ${points[0].y}L${middle(points[0], points[1])}${bends.join("")}L${points.at(-1).x} ${points.at(-1).y}`;
}

function draw(container, graph, onPick) {
  const layout = layOut(graph);
  const { width, height } = layout.graph();
  const svg = make(container, "svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "group" });
  svg.style.minWidth = `${width * SMALLEST_SCALE}px`;
  const arrow = make(svg, "marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" });
  make(arrow, "path", { d: "M0 0L8 4L0 8z" });
  for (const edge of layout.edges().map((key) => layout.edge(key))) {
    make(svg, "path", { d: smooth(edge.points), class: edge.isConditional ? "edge conditional" : "edge", "marker-end": "url(#arrow)" });
    if (edge.text) make(svg, "text", { x: edge.x, y: edge.y, class: "edge-label" }).textContent = edge.text;
  }
  for (const node of layout.nodes().map((key) => layout.node(key))) {
    const group = make(svg, "g", { transform: `translate(${node.x} ${node.y})`, class: isEnd(node.name) ? "end" : "step" });
    group.dataset.node = node.name;
    make(group, "rect", { x: -node.width / 2, y: -HEIGHT / 2, width: node.width, height: HEIGHT, rx: isEnd(node.name) ? 14 : 5 });
    make(group, "text").textContent = node.label;
    if (node.label.includes("…")) make(group, "title").textContent = node.name;
    make(group, "text", { x: node.width / 2 + 4, class: "mark" });
    if (node.loop) {
      const left = -node.width / 2;
      const d = `M${left} 8C${left - 26} 20 ${left - 26} -20 ${left} -8`;
      make(group, "path", { d, class: node.loop.isConditional ? "edge conditional" : "edge", "marker-end": "url(#arrow)" });
    }
    if (isEnd(node.name) || !onPick) continue;
    make(group, "circle", { cx: -node.width / 2, r: 5 });
    for (const [name, value] of Object.entries({ role: "button", tabindex: 0, "aria-label": `Breakpoint on ${node.name}` })) {
      group.setAttribute(name, value);
    }
    group.addEventListener("click", () => onPick(node.name));
  }
}

// Only the graph's own pane scrolls, and only when the node is another or the pane has a new width.
function revealCurrent(container) {
  const node = [".next", ".ran", "[data-node]"].map((it) => container.querySelector(it)).find(Boolean);
  if (!node || (node === container.revealed?.node && container.offsetWidth === container.revealed.width)) return;
  container.revealed = { node, width: container.offsetWidth };
  const [box, pane] = [node, container].map((it) => it.getBoundingClientRect());
  if (box.left < pane.left || box.right > pane.right) container.scrollLeft += (box.left + box.right - pane.left - pane.right) / 2;
  if (box.top < pane.top || box.bottom > pane.bottom) container.scrollTop += (box.top + box.bottom - pane.top - pane.bottom) / 2;
}

const sizes = new ResizeObserver(([{ target }]) => revealCurrent(target));

export function showGraph(container, graph, { ran = [], next = [], breakpoints = [], onPick }) {
  const drawn = JSON.stringify(graph ?? null);
  if (container.drawn !== drawn) {
    container.drawn = drawn;
    container.replaceChildren();
    sizes.observe(container);
    if (graph?.nodes.length) draw(container, graph, onPick);
    else container.textContent = "The graph shows once the run has started.";
  }
  for (const group of container.querySelectorAll("[data-node]")) {
    const name = group.dataset.node;
    group.classList.toggle("ran", ran.includes(name));
    group.classList.toggle("next", next.includes(name));
    setText(group.querySelector(".mark"), next.includes(name) ? "next" : ran.includes(name) ? "ran" : "");
    if (!isEnd(name) && onPick) group.setAttribute("aria-pressed", breakpoints.includes(name));
  }
  requestAnimationFrame(() => revealCurrent(container));
}
