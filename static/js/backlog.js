// Keeps a slow page from falling ever further behind its socket. After drawing a message the page rests, and
// the messages that come meanwhile are drawn as one.

const LONGEST_REST = 500; // milliseconds
const PARTIAL = /<hx-partial hx-target="([^"]+)" hx-swap="(\w+)">(.*?)<\/hx-partial>/gs;
const backlogs = new WeakMap(); // by socket: a new one is sent all that the page lacks

// All that was to be appended, and the last version of each other part.
function merged(messages) {
  const parts = new Map();
  for (const [, target, swap, html] of messages.join("").matchAll(PARTIAL)) {
    parts.set(target, { swap, html: swap === "beforeend" ? (parts.get(target)?.html ?? "") + html : html });
  }
  return [...parts].map(([target, { swap, html }]) => `<hx-partial hx-target="${target}" hx-swap="${swap}">${html}</hx-partial>`).join("");
}

// Call it after adding the page's own listeners, so that their time counts too.
export function watch(element) {
  let [drawingSince, restsUntil] = [0, 0];
  element.addEventListener("htmx:ws:before:message:incoming", ({ detail }) => {
    const { socket } = detail.connection;
    if (!backlogs.has(socket)) backlogs.set(socket, { messages: [] });
    const backlog = backlogs.get(socket);
    if (detail.message.data) backlog.messages.push(detail.message.data);
    clearTimeout(backlog.timer);
    const rest = restsUntil - performance.now();
    detail.cancelled = rest > 0 || !backlog.messages.length;
    if (rest > 0) backlog.timer = setTimeout(() => socket.dispatchEvent(new MessageEvent("message", { data: "" })), Math.ceil(rest));
    if (detail.cancelled) return;
    detail.message.data = backlog.messages.length > 1 ? merged(backlog.messages) : backlog.messages[0];
    [backlog.messages, drawingSince] = [[], performance.now()];
  });
  element.addEventListener("htmx:ws:after:message:incoming", () => {
    restsUntil = performance.now() + Math.min(LONGEST_REST, 2 * (performance.now() - drawingSince));
  });
}
