// The blame panel. It stays on its checkpoint while the selection moves, so that its links can be tried in turn.

const panel = document.getElementById("blame");
const inspector = document.getElementById("inspector");
const address = document.getElementById("run").dataset.address;

let shown = null; // a checkpoint's number, then the path
let opener;

export const query = () => (shown ? { blame: shown } : {});
export const readAddress = (parameters) => load(parameters.get("blame"));

async function load(place) {
  if (place === shown) return;
  const [, at, path] = place?.match(/^(\d+)(.*)$/s) ?? [];
  shown = at ? place : null;
  panel.hidden = !shown;
  panel.replaceChildren(Object.assign(document.createElement("p"), { className: "empty", textContent: "Looking back…" }));
  if (shown) await htmx.ajax("GET", `${address}blame/?${new URLSearchParams({ at, path })}`, { source: panel, target: panel });
}

export function watch({ go }) {
  function open(button) {
    const at = Number(button.closest(".frame").dataset.at);
    opener = button;
    load(`${at}${JSON.parse(button.closest("[data-path]").dataset.path)}`);
    go({ at, isFollowing: false }, "pushState");
    panel.focus();
  }

  function close() {
    load(null);
    go({});
    opener?.focus();
  }

  inspector.addEventListener("click", ({ target }) => target.matches("button.blame") && open(target));
  inspector.addEventListener("keydown", (event) => {
    if (event.key !== "b" || event.ctrlKey || event.metaKey || event.altKey || event.target.closest(".editor")) return;
    const button = event.target.closest("[data-path]")?.querySelector(":scope > button.blame");
    if (button) open(button);
  });
  panel.addEventListener("click", ({ target }) => target.id === "close-blame" && close());
  panel.addEventListener("keydown", ({ key }) => key === "Escape" && close());
  panel.addEventListener("refused", ({ target }) => target === panel && close());
}
