// The "Save as test" dialog, which opens once its form has come.

const dialog = document.getElementById("test-dialog");

new MutationObserver(() => {
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[autofocus]")?.focus();
}).observe(dialog, { childList: true });

dialog.addEventListener("click", ({ target }) => target.matches("[data-close]") && dialog.close());
dialog.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation()); // not the run's keys
