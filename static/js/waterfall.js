import { shortenIn } from "./names.js";

const shorten = () => shortenIn(document.querySelectorAll(".name"));

document.addEventListener("htmx:finally:swap", shorten);
shorten();
