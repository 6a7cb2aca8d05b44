// Keeps the keyboard's place when what has the focus is removed, hidden or disabled.
//
// The focus goes to what has taken its id, or to what its `data-focus-heir` names, or else to the nearest part of the page
// that was around it. It never goes to a button that just happens to be near, which a second Space would press.

let trail = []; // what has the focus, and all that was around it
let standIn; // { element, trail }, while a part of the page holds the focus for something else

const isUsable = (element) => Boolean(element?.isConnected && !element.disabled && element.checkVisibility({ visibilityProperty: true }));

function* heirs(lost) {
  yield lost[0].id && document.getElementById(lost[0].id);
  for (const element of lost) {
    if (element !== lost[0]) yield element;
    if (element.dataset.focusHeir) yield document.querySelector(element.dataset.focusHeir);
  }
}

function restore() {
  const [active, lost] = [document.activeElement, trail];
  if (standIn?.element === active && isUsable(standIn.trail[0])) return standIn.trail[0].focus({ preventScroll: true });
  if (!lost.length || (active !== document.body && active !== lost[0])) return;
  if (isUsable(lost[0]) && (active === lost[0] || lost[0] !== standIn?.element || lost[0].hasAttribute("tabindex"))) {
    if (active !== lost[0]) trail = []; // the user has left it
    return;
  }
  for (const heir of [...heirs(lost)].filter(isUsable)) {
    if (heir.tabIndex < 0) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
    if (document.activeElement !== heir) continue;
    if (lost.includes(heir)) standIn = { element: heir, trail: lost };
    return;
  }
  trail = [];
}

document.addEventListener("focusin", ({ target }) => {
  [trail, standIn] = [[], undefined];
  for (let element = target; element && element !== document.body; element = element.parentElement) trail.push(element);
});
document.addEventListener("focusout", ({ relatedTarget }) => relatedTarget || setTimeout(restore));

// A live page changes many times a second, so this first asks only what needs no layout.
new MutationObserver(() => {
  const waiting = standIn?.trail[0] ?? trail[0];
  const isGone = waiting && (!waiting.isConnected || waiting.disabled || waiting.closest("[hidden]"));
  if (standIn ? !isGone || document.activeElement === document.body : isGone) restore();
}).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "disabled"] });
