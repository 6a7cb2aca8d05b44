// On a run's page: the dialog that starts a search for the deciding step, and its pass rates on the timeline's rows.

const [dialog, summary, rows] = ["bisect-dialog", "bisect", "rows"].map((id) => document.getElementById(id));

new MutationObserver(() => dialog.firstElementChild && !dialog.open && dialog.showModal()).observe(dialog, { childList: true });
dialog.addEventListener("close", () => dialog.replaceChildren());
dialog.addEventListener("click", ({ target }) => target.matches("[data-close]") && dialog.close());
dialog.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation()); // not the run's keys

const made = (name, properties) => Object.assign(document.createElement(name), properties);

function draw() {
  const { rates = "{}", deciding } = summary.firstElementChild?.dataset ?? {};
  for (const old of rows.querySelectorAll(".odds, .decided")) old.remove();
  for (const [number, [passed, judged]] of Object.entries(JSON.parse(rates))) {
    const odds = made("span", { className: "odds", title: `${passed} of ${judged} forks from here passed` });
    odds.append(made("meter", { max: judged, value: passed, ariaHidden: "true" }), ` ${passed}/${judged}`);
    document.getElementById(`row-${number}`)?.append(odds);
  }
  if (deciding) document.querySelector(`#row-${deciding} .name`)?.after(made("span", { className: "tag bad decided", textContent: "decided" }));
}

new MutationObserver(draw).observe(summary, { childList: true, subtree: true, attributeFilter: ["data-rates", "data-deciding"] });
new MutationObserver(() => summary.firstElementChild && draw()).observe(rows, { childList: true });
draw();
