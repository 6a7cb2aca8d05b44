// The "‹ 2/3 ›" beside a message that other runs of the family have in another version.

const byId = (id) => document.getElementById(id);
const address = byId("run").dataset.address;

let known = [];
let askedFor = ""; // the family as it was then
let isLoading = false;

// It costs a few queries for each relative, so it is asked again only when the family's statuses have changed.
export async function refresh() {
  const family = byId("family").textContent.trim();
  const state = family && `${byId("facts").firstElementChild.dataset.status} ${family}`;
  if (isLoading || state === askedFor || !byId("transcript")) return;
  isLoading = true;
  const response = await fetch(`${address}messages/versions/`).catch(() => null);
  if (response?.ok) known = (await response.json()).items;
  [askedFor, isLoading] = [state, false];
  setTimeout(refresh, 500);
  draw();
}

function arrow(textContent, href, name) {
  const link = Object.assign(document.createElement(href ? "a" : "span"), { textContent }, href && { href });
  link.setAttribute(href ? "aria-label" : "aria-hidden", href ? name : "true");
  return link;
}

function draw() {
  const namespace = byId("transcript")?.dataset.namespace;
  for (const place of document.querySelectorAll("#transcript .versions")) {
    const { id, key } = place.closest(".message").dataset;
    const found = known.find((it) => (it.id && id ? it.id === id : it.key === key && it.namespace === namespace));
    if (place.drawn === JSON.stringify(found)) continue;
    place.drawn = JSON.stringify(found);
    place.replaceChildren(...(found ? [arrow("‹", found.previous, "Previous version"), `${found.position}/${found.count}`, arrow("›", found.next, "Next version")] : []));
  }
}

export function show() {
  draw();
  refresh();
}
