// The keys of a tree view, for the values in the inspector.

// An object with one field, such as a date, is shown as that field.
const ITEM = ".node:not(.root, .leaf), .parts > .more";

const detailsOf = (node) => node.querySelector(":scope > details");
const itemsIn = (place) => [...place.querySelectorAll(ITEM)].filter((item) => item.checkVisibility());

export function focusNode(node) {
  const own = ":scope > .editor .undo, :scope > details > summary, :scope > [data-act], :scope > .value > [data-act]";
  const handle = [...(node?.querySelectorAll(own) ?? [])].find((it) => it.checkVisibility()) ?? node;
  if (!handle) return;
  if (handle.tabIndex < 0) handle.tabIndex = -1;
  handle.focus({ preventScroll: true });
  handle.scrollIntoView({ block: "nearest" });
}

export const focusFirst = (place) => focusNode(itemsIn(place)[0] ?? place);

// True if the key was the tree's.
export function move({ key, target }) {
  const [item, place] = [target.closest(ITEM), target.closest(".tab")];
  if (!item || !place || !["ArrowDown", "ArrowUp", "ArrowLeft", "ArrowRight", "Home", "End", "Delete"].includes(key)) return false;
  const [items, details] = [itemsIn(place), detailsOf(item)];
  const at = items.indexOf(item);
  if (key === "ArrowDown") focusNode(items[at + 1]);
  else if (key === "ArrowUp") focusNode(items[at - 1]);
  else if (key === "Home") focusNode(items[0]);
  else if (key === "End") focusNode(items.at(-1));
  else if (key === "Delete") (item.closest(".leaf") ?? item).querySelector(":scope > .tools > [data-act=remove]")?.click();
  else if (details && details.open === (key === "ArrowLeft")) details.open = !details.open;
  else if (key === "ArrowLeft") focusNode(item.parentElement.closest(ITEM));
  else if (item.contains(items[at + 1] ?? null)) focusNode(items[at + 1]);
  return true;
}
