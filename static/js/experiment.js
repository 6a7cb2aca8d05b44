// The dialog that starts an experiment from what is in the fork panel.

import * as fork from "./fork.js";

const dialog = document.getElementById("experiment-dialog");

dialog.addEventListener("htmx:finally:swap", open);
document.getElementById("open-experiment").addEventListener("htmx:finally:swap", open);
dialog.addEventListener("click", (event) => event.target.matches("[data-close]") && dialog.close());
dialog.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation()); // not the run's keys
dialog.addEventListener("close", () => dialog.replaceChildren());

// Also for the dialog that starts a search.
document.addEventListener("change", ({ target }) => {
  if (!target.matches(".rules-form select")) return;
  for (const named of target.form.querySelectorAll("[data-rule]")) named.hidden = target.form.elements[named.dataset.rule].value !== "live";
});

// The page that edits a prompt has sent its edit to the fork panel, to be measured.
if (sessionStorage.getItem("opens experiment") === document.getElementById("run").dataset.address) {
  sessionStorage.removeItem("opens experiment");
  openAfterPreview();
}

// The diff of the code links here, to have the change measured from the run's start.
if (location.hash === "#measure") {
  history.replaceState(null, "", location.pathname + location.search);
  openAfterPreview();
  addEventListener("load", () => fork.open(0));
}

function openAfterPreview() {
  document.getElementById("preview").addEventListener("htmx:finally:swap", () => document.getElementById("open-experiment").click(), { once: true });
}

function open() {
  if (!dialog.open && dialog.firstElementChild) dialog.showModal();
}
