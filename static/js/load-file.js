// Loads a .forkpoint file that is chosen, or dropped on the page, and goes to its run.

import { showError } from "./page.js";

const chooser = document.getElementById("run-file");
const button = document.getElementById("load-file");
const LARGEST = Number(chooser.dataset.largest);

async function send(file) {
  if (file.size > LARGEST) throw new Error(`${file.name} has more than ${LARGEST >> 20} MB. Load it with forkpoint import.`);
  const headers = {
    "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content,
    "HX-Request": "true",
    "Content-Type": "application/octet-stream",
  };
  const address = `${chooser.dataset.address}?${new URLSearchParams({ name: file.name })}`;
  const response = await fetch(address, { method: "POST", headers, body: file }).catch(() => {
    throw new Error(`${file.name} could not be sent. Check that it is a file, and that serve is running.`);
  });
  const answer = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.detail);
  return answer.address;
}

async function load(files) {
  button.disabled = true;
  try {
    let address;
    for (const file of files) address = await send(file);
    if (address) location.assign(address);
  } catch (error) {
    showError(null, error.message, { stays: true });
  }
  button.disabled = false;
  chooser.value = "";
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
const showTarget = (isOver) => document.body.classList.toggle("dropping", isOver);

button.addEventListener("click", () => chooser.click());
chooser.addEventListener("change", () => load([...chooser.files]));
document.addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  showTarget(true);
});
document.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || showTarget(false));
document.addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  showTarget(false);
  load([...event.dataTransfer.files]);
});
