// The dialog that starts an experiment from what is in the fork panel.

const dialog = document.getElementById("experiment-dialog");

dialog.addEventListener("htmx:finally:swap", open);
document.getElementById("open-experiment").addEventListener("htmx:finally:swap", open);
dialog.addEventListener("click", (event) => event.target.matches("[data-close]") && dialog.close());
dialog.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation()); // not the run's keys
dialog.addEventListener("close", () => dialog.replaceChildren());

function open() {
  if (!dialog.open && dialog.firstElementChild) dialog.showModal();
}
