// A draft is a form's unsent values, with its key once it has been sent. It stays in this tab, for one person.

const PREFIX = `threadboard:draft ${document.querySelector("[data-username]").dataset.username} `;
const NEVER_KEPT = ["hidden", "password", "file", "submit", "button", "fieldset"];

const nameOf = (form) => PREFIX + (form.getAttribute("id") ?? form.getAttribute("action") ?? location.href);
const isTick = (field) => ["checkbox", "radio"].includes(field.type);
const entryOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);
const propertyOf = (field) => (isTick(field) ? "checked" : "value");
const isEdited = (field) => (isTick(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue);

export const fieldsOf = (form) => [...form.elements].filter(({ name, type }) => name && !NEVER_KEPT.includes(type));
export const readDraft = (form) => JSON.parse(sessionStorage.getItem(nameOf(form)));
export const dropDraft = (form) => sessionStorage.removeItem(nameOf(form));

// An untouched field is null, so that it cannot undo another person's save. A field that a refusal left out is kept.
export function saveDraft(form, key = readDraft(form)?.key) {
  const values = new Map(readDraft(form)?.values);
  const isTouched = (field) => isEdited(field) || values.get(entryOf(field)) != null;
  for (const field of fieldsOf(form)) values.set(entryOf(field), isTouched(field) ? field[propertyOf(field)] : null);
  sessionStorage.setItem(nameOf(form), JSON.stringify({ key, values: [...values] }));
}

export function restoreDraft(form) {
  const values = new Map(readDraft(form)?.values.filter(([, value]) => value !== null));
  const differs = (field) => values.has(entryOf(field)) && values.get(entryOf(field)) !== field[propertyOf(field)];
  const changed = fieldsOf(form).filter((field) => !field.readOnly && !field.disabled && differs(field));
  for (const field of changed) field[propertyOf(field)] = values.get(entryOf(field));
  for (const field of changed) field.dispatchEvent(new Event("change", { bubbles: true }));
}

// After Pause, a lost reply and Resume, the next Pause is a new request, though it looks like the first.
export function dropDraftsWithoutFields() {
  for (const [name, draft] of Object.entries(sessionStorage)) {
    if (name.startsWith(PREFIX) && !JSON.parse(draft).values.length) sessionStorage.removeItem(name);
  }
}
