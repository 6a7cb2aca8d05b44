// What is typed on the page that edits a prompt. It outlives Back and a reload, until it is discarded.

const storageKey = `prompt ${location.pathname}`;
const isTick = (field) => field.type === "checkbox";
const keyOf = (field) => (isTick(field) ? `${field.name} ${field.value}` : field.name);
const valueOf = (field) => (isTick(field) ? field.checked : field.value);

function firstValueOf(field) {
  if (field.options) return (field.querySelector("[selected]") ?? field.options[0]).value;
  return isTick(field) ? field.defaultChecked : field.defaultValue;
}

export function keepDraft(form) {
  const fields = [...form.querySelectorAll("fieldset [name], select[name=node]")];
  const note = document.getElementById("draft-note");
  let draft; // it can have messages that the page shows only when asked

  function show(values) {
    draft = values;
    for (const field of fields) field[isTick(field) ? "checked" : "value"] = draft[keyOf(field)] ?? firstValueOf(field);
    form.dispatchEvent(new Event("input"));
  }

  function restore() {
    draft = JSON.parse(sessionStorage.getItem(storageKey) ?? "{}");
    if (Object.keys(draft).length || !note.hidden) show(draft);
  }

  form.addEventListener("input", () => {
    for (const field of fields) {
      if (valueOf(field) === firstValueOf(field)) delete draft[keyOf(field)];
      else draft[keyOf(field)] = valueOf(field);
    }
    note.hidden = !Object.keys(draft).length;
    try {
      sessionStorage.setItem(storageKey, JSON.stringify(draft));
    } catch {
      note.hidden = true; // Too large to keep across a reload. The page still has it.
    }
  });
  document.getElementById("discard-edit").addEventListener("click", () => {
    show({});
    form.querySelector(".text")?.focus();
  });
  addEventListener("pageshow", ({ persisted }) => persisted && restore());
  restore();
}
