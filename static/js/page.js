// What every page shares: the CSRF header, errors beside their form, the connection notice and times.

export const isTyping = (element) => Boolean(element?.closest?.("textarea, select, input:not([type=checkbox], [type=range])"));

// Writing the same text again would make the browser lay the page out again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

let toastTimer;

export function showError(source, detail) {
  const beside = source?.isConnected && source.closest("form")?.querySelector("[data-error]");
  const place = beside || document.getElementById("toast");
  place.textContent = detail;
  place.hidden = false;
  if (place.id === "toast") {
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (place.hidden = true), 8000);
  }
}

function showTimes() {
  const today = new Date().toDateString();
  for (const element of document.querySelectorAll("time:empty")) {
    const time = new Date(element.dateTime);
    const day = time.toDateString() === today ? {} : { month: "short", day: "numeric" };
    element.textContent = time.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit" });
    element.title = time.toLocaleString();
  }
}

document.addEventListener("htmx:config:request", (event) => {
  if (event.target.getAttribute?.("aria-disabled") === "true") event.preventDefault();
  event.detail.ctx.request.headers["X-CSRFToken"] = document.querySelector("meta[name=csrf-token]").content;
});

// htmx would swap an error response in. A refusal is text, and leaves the form as it was typed.
document.addEventListener("htmx:after:request", (event) => {
  const { response, text, sourceElement } = event.detail.ctx;
  if (response.status < 400) {
    sourceElement.closest("form")?.querySelector("[data-error]")?.setAttribute("hidden", "");
    return;
  }
  event.preventDefault();
  const refusal = text.startsWith("{") ? JSON.parse(text) : { detail: `The server answered ${response.status}.` };
  // After a lost race for an approval its form is about to go, and the message must not go with it.
  showError(response.status === 409 && sourceElement.closest(".approval") ? null : sourceElement, refusal.detail);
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

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.closest("form:not(.choices)")?.requestSubmit();
  } else if (event.key === "Escape" && isTyping(event.target)) {
    event.preventDefault(); // a search box would be emptied
    event.target.blur();
  } else if (event.key === "/" && !isTyping(event.target)) {
    event.preventDefault();
    document.querySelector("[data-find]")?.select();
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
