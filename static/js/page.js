// What every page shares: the CSRF header, the key against repeats, errors beside their form, the connection notice and times.

import "./focus.js";

export const isTyping = (element) => Boolean(element?.closest?.("textarea, select, input:not([type=checkbox], [type=range])"));

// Writing the same text again would make the browser lay the page out again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

let toastTimer;

// The errors of forms that were refused and have not changed since. The delayed answer to earlier typing must leave those in view.
const standing = new WeakSet();
const errorOf = (element) => element.closest("form")?.querySelector("[data-error]");
const isDelayed = (element) => element.matches("[hx-trigger*=delay]");
document.addEventListener("input", ({ target }) => standing.delete(errorOf(target)));

// A toast that `stays` goes only when it is clicked.
export function showError(source, detail, { stays = false } = {}) {
  const beside = source?.isConnected && errorOf(source);
  if (beside && !isDelayed(source)) standing.add(beside);
  const place = beside || document.getElementById("toast");
  place.textContent = detail;
  place.hidden = false;
  if (place.id === "toast") {
    clearTimeout(toastTimer);
    place.classList.toggle("stays", stays);
    if (!stays) toastTimer = setTimeout(() => (place.hidden = true), 8000);
  }
}

document.getElementById("toast").addEventListener("click", ({ target }) => (target.hidden = true));

// Without https there is no clipboard, so the link beside the button downloads the same bytes.
document.addEventListener("click", async ({ target }) => {
  const link = target.matches?.("[data-copies]") && target.parentElement.querySelector("a[download]");
  if (!link) return;
  if (!navigator.clipboard) return link.click();
  await navigator.clipboard.writeText(new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(atob(link.href.split(",")[1]), (it) => it.charCodeAt(0))));
  target.textContent = "Copied";
});

function showTimes() {
  const today = new Date().toDateString();
  for (const element of document.querySelectorAll("time:empty")) {
    const time = new Date(element.dateTime);
    const day = time.toDateString() === today ? {} : { month: "short", day: "numeric" };
    element.textContent = time.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit" });
    element.title = time.toLocaleString();
  }
}

// The server carries out the same form with the same key once. A page that Back restores counts as a new load.
const pageKey = document.querySelector("meta[name=page-key]");
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  pageKey.content = crypto.getRandomValues(new Uint32Array(6)).join("-");
  for (const field of document.querySelectorAll("input[name=once]")) field.value = pageKey.content;
  sentAt = -Infinity;
});

document.addEventListener("htmx:config:request", (event) => {
  const { request } = event.detail.ctx;
  if (event.target.getAttribute?.("aria-disabled") === "true") event.preventDefault();
  request.headers["X-CSRFToken"] = document.querySelector("meta[name=csrf-token]").content;
  if (request.method === "POST") request.body.set("once", pageKey.content);
});

// A second click makes the browser drop the first response, and with it the cookie that a new password brings.
let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[method=post]")) return;
  if (event.timeStamp - sentAt < 5000) event.preventDefault();
  else sentAt = event.timeStamp;
});

// htmx would swap an error response in. A refusal is text, and leaves the form as it was typed.
document.addEventListener("htmx:after:request", (event) => {
  const { response, text, sourceElement } = event.detail.ctx;
  if (response.status < 400) {
    const error = errorOf(sourceElement);
    const stays = sourceElement.matches(".sending") || (isDelayed(sourceElement) && standing.has(error));
    if (!stays) error?.setAttribute("hidden", "");
    return;
  }
  event.preventDefault();
  const refusal = text.startsWith("{") ? JSON.parse(text) : { detail: `The server answered ${response.status}.` };
  showError(sourceElement, refusal.detail);
  sourceElement.dispatchEvent(new CustomEvent("refused", { bubbles: true, detail: refusal }));
});

document.addEventListener("htmx:error", (event) => {
  showError(event.detail.ctx?.sourceElement, "Forkpoint did not answer. Check that serve is running, then try again.");
});

document.addEventListener("htmx:ws:close", (event) => {
  if (event.detail.code === 4001) {
    Object.assign(document.getElementById("offline"), { textContent: "Signed out. Reload the page.", hidden: false });
  } else if (event.detail.code === 4002) {
    location.replace(location.pathname + location.search); // a new role; reload() would send a form again
  } else if (event.detail.reason === "closed" && event.detail.code !== 1000 && !document.hidden) {
    document.getElementById("offline").hidden = false;
  }
});
document.addEventListener("htmx:ws:after:connection", () => (document.getElementById("offline").hidden = true));
document.addEventListener("htmx:finally:swap", showTimes);

// A filter form keeps the address in step, so a reload or Back shows the same list.
for (const form of document.querySelectorAll("form[data-address]")) {
  form.addEventListener("htmx:after:request", () => {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  });
}

// What only looks like a button gets no click from the browser.
function isPress({ key, target, ctrlKey, metaKey, altKey, defaultPrevented }) {
  if (ctrlKey || metaKey || altKey || defaultPrevented) return false;
  return (key === " " && target.matches("a.button")) || ([" ", "Enter"].includes(key) && target.matches("[role=button]:not(button)"));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    const form = event.target.closest("form:not(.choices)");
    form?.requestSubmit(form.matches("[method=post]") ? form.querySelector("button") : null); // its button says what to do
  } else if (event.key === "Escape" && isTyping(event.target)) {
    event.preventDefault(); // a search box would be emptied
    event.target.blur();
  } else if (event.key === "/" && !isTyping(event.target)) {
    event.preventDefault();
    document.querySelector("[data-find]")?.select();
  } else if (isPress(event)) {
    event.preventDefault();
    event.target.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  }
});

const plainTitle = document.title;
const waiting = document.getElementById("waiting");
const showCount = () => (document.title = waiting.textContent.trim() ? `(${waiting.textContent.trim()}) ${plainTitle}` : plainTitle);
if (waiting) {
  new MutationObserver(showCount).observe(waiting, { subtree: true, childList: true, characterData: true });
  showCount();
}

showTimes();
