// Carries unsent text over a reload, and over signing in again. It stays in this tab, for the same person and page.

const KEY = "threadboard:drafts";
const FIELDS = ":is(.composer, .answer) :is(textarea, input[type=text])";

const owner = `${document.querySelector("[data-username]").dataset.username} ${location.pathname}`;
const fields = () => [...document.querySelectorAll(FIELDS)];

function keep() {
  const unsent = fields().filter(({ value, readOnly }) => value && !readOnly);
  const texts = Object.fromEntries(unsent.map(({ id, value }) => [id, value]));
  if (unsent.length) sessionStorage.setItem(KEY, JSON.stringify({ owner, texts }));
}

function restore() {
  const kept = JSON.parse(sessionStorage.getItem(KEY));
  sessionStorage.removeItem(KEY);
  if (kept?.owner !== owner) return;
  for (const field of fields()) field.value ||= kept.texts[field.id] ?? "";
}

addEventListener("pagehide", keep);
document.querySelector("form.leave").addEventListener("submit", () => removeEventListener("pagehide", keep));
restore();
