// Two conversations open at the place where they part.

const list = document.getElementById("talk-pairs");
const parting = document.getElementById("parting");
if (parting) list.scrollTop = parting.offsetTop - list.clientHeight / 2;
