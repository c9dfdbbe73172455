// A draft is a form's unsent values, with its key once it has been sent. It stays in this tab, for one person.

const PREFIX = `threadboard:draft ${document.querySelector("[data-username]").dataset.username} `;
const NEVER_KEPT = ["hidden", "password", "file", "submit", "button", "fieldset"];

const nameOf = (form) => PREFIX + (form.getAttribute("id") ?? form.getAttribute("action") ?? location.href);
const isTick = (field) => ["checkbox", "radio"].includes(field.type);
const entryOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);
const propertyOf = (field) => (isTick(field) ? "checked" : "value");
const defaultOf = (field) => field.defaultValue ?? (field.querySelector("[selected]") ?? field.options[0])?.value;
const isEdited = (field) => (isTick(field) ? field.checked !== field.defaultChecked : field.value !== defaultOf(field));
// Django's `initial-` inputs say which values were edited, so a repeat needs them too.
const mayBeKept = ({ name, type }) => name && (!NEVER_KEPT.includes(type) || name.startsWith("initial-"));

export const fieldsOf = (form) => [...form.elements].filter(mayBeKept);
export const readDraft = (form) => JSON.parse(sessionStorage.getItem(nameOf(form)));
export const dropDraft = (form) => sessionStorage.removeItem(nameOf(form));
export const valuesOf = (fields) => fields.map((field) => [entryOf(field), field[propertyOf(field)]]);

// `values` has only edits, so that it cannot undo another person's save. `sent` has all that a repeat must send again.
export function saveDraft(form, key = readDraft(form)?.key, sent = key ? readDraft(form)?.sent : []) {
  const earlier = new Map(readDraft(form)?.values); // Also of fields that a refusal has left out.
  const isKept = (field) => "wholeDraft" in form.dataset || isEdited(field) || earlier.has(entryOf(field));
  const values = [...new Map([...earlier, ...valuesOf(fieldsOf(form).filter(isKept))])];
  sessionStorage.setItem(nameOf(form), JSON.stringify({ key, values, sent }));
}

const keptIn = (draft) => new Map([...(draft?.sent ?? []), ...(draft?.values ?? [])]);

export function restoreDraft(form) {
  const values = keptIn(readDraft(form));
  const differs = (field) => values.has(entryOf(field)) && values.get(entryOf(field)) !== field[propertyOf(field)];
  const changed = fieldsOf(form).filter((field) => !field.readOnly && !field.disabled && differs(field));
  for (const field of changed) field[propertyOf(field)] = values.get(entryOf(field));
  for (const field of changed) field.dispatchEvent(new Event("change", { bubbles: true }));
}

// After Pause, a lost reply and Resume, the next Pause is a new request, though it looks like the first.
export function dropDraftsWithoutFields() {
  for (const [name, draft] of Object.entries(sessionStorage)) {
    if (name.startsWith(PREFIX) && !keptIn(JSON.parse(draft)).size) sessionStorage.removeItem(name);
  }
}
