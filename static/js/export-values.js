// The exported file's reading of its table of values. All text goes in as text nodes.
"use strict";

const AT_ONCE = 200;
const LONGEST_TEXT = 20000;

// A number that JavaScript would round, or spell another way.
class Spelt {
  constructor(source) { this.source = source; }
  toString() { return this.source; }
}

const exported = JSON.parse(document.getElementById("data").textContent, (key, value, context) =>
  typeof value === "number" && context && String(value) !== context.source ? new Spelt(context.source) : value);

function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.flat(3).filter(Boolean));
  return element;
}

function button(name, action, ...children) {
  const element = make(`button.${name}`, ...children);
  element.addEventListener("click", action);
  return element;
}

// Draws the first few, and a button for the next.
function paged(items, draw, from = 0) {
  const left = items.length - from - AT_ONCE;
  const more = left > 0 && button("more", () => more.replaceWith(...paged(items, draw, from + AT_ONCE)), `Show more (${left} left)`);
  return [...items.slice(from, from + AT_ONCE).map(draw), more].filter(Boolean);
}

// One level of a packed value: a scalar, {list} or {dict}.
function unpack(packed) {
  const entry = Array.isArray(packed) ? exported.values[packed[0]] : packed;
  if (!entry?.join) return entry;
  const parts = entry.join.map(unpack);
  if (typeof parts[0] === "string") return parts.join("");
  const kind = parts[0].list ? "list" : "dict";
  return { [kind]: parts.flatMap((part) => part[kind]) };
}

// The same, of plain JSON.
function level(value) {
  if (Array.isArray(value)) return { list: value };
  return value && typeof value === "object" && !(value instanceof Spelt) ? { dict: Object.entries(value) } : value;
}

function showText(text) {
  const rest = text.length > LONGEST_TEXT && button("more", () => shown.replaceChildren(text), `Show all ${text.length} characters`);
  const isBlock = text.length > 100 || text.includes("\n");
  const shown = isBlock ? make("pre.text", text.slice(0, LONGEST_TEXT), rest) : make("span.string", `"${text}"`);
  return shown;
}

function glimpse(fields, read) {
  const texts = ["content", "text", "name", "role"].map((key) => read(fields.get(key)));
  return texts.find((text) => text && typeof text === "string")?.slice(0, 160);
}

function show(key, given, depth = 1, read = unpack) {
  const value = read(given), label = key === null ? null : make("span.name", `${key}: `);
  if (typeof value === "string") return make("div.value", label, showText(value));
  if (!value?.list && !value?.dict) return make("div.value", label, make("span.number", String(value)));
  const fields = new Map(value.dict), type = read(fields.get("$type"));
  const entries = value.list ? [...value.list.entries()] : value.dict.filter(([name]) => name !== "$type");
  const shape = `${typeof type === "string" ? `${type} ` : ""}${value.list ? `[${entries.length}]` : `{${entries.length}}`}`;
  if (!entries.length) return make("div.value", label, make("span.quiet", shape));
  const details = make("details.value", make("summary", label, make("span.quiet", shape), make("span.glimpse", glimpse(fields, read))));
  const fill = () => {
    if (details.children.length > 1) return;
    const png = read(fields.get("png"));
    const image = typeof png === "string" && Object.assign(make("img"), { src: `data:image/png;base64,${png}`, alt: "" });
    const inner = entries.length > 20 ? 0 : depth - 1;
    details.append(make("div.inner", image, paged(entries, ([name, item]) => show(name, item, name === "png" ? 0 : inner, read))));
  };
  details.addEventListener("toggle", fill);
  if (depth > 0) {
    details.open = true;
    fill();
  }
  return details;
}

const showPlain = (key, value) => show(key, value, 3, level);
