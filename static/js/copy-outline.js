// Copy as Markdown. Without https there is no clipboard, so the outline is downloaded.

import { showError } from "./page.js";

async function outlineAt(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error("Reload the page, and try again.");
  return new Blob([await response.text()], { type: "text/plain" });
}

document.addEventListener("click", async ({ target }) => {
  const address = target.dataset?.outline;
  if (!address) return;
  if (!navigator.clipboard) return location.assign(address);
  try {
    // Safari lets only the click itself write, so it is given the promise.
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": outlineAt(address) })]);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy as Markdown"), 2000);
  } catch (error) {
    showError(null, `It was not copied. ${error.message}`);
  }
});
