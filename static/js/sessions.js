// Puts the list's rows in the order that the server last gave, but never while someone points at it or tabs through it.

import { steadily } from "./steady.js";

const filters = document.getElementById("filters");
const list = document.getElementById("sessions");

function arrange() {
  const ids = document.getElementById("pager").dataset.rows.split(" ").filter(Boolean);
  const rows = ids.map(CSS.escape).flatMap((id) => [...document.querySelectorAll(`#${id}, #${id} + .hits-row`)]);
  const isArranged = rows.length === list.children.length && rows.every((row, place) => row === list.children[place]);
  // On a touch screen, `:hover` stays on whatever was touched last.
  const isInUse = (list.matches(":hover") && matchMedia("(hover)").matches) || list.querySelector(":focus-visible");
  document.getElementById("order-held").hidden = isArranged || !isInUse;
  if (!isArranged && !isInUse) steadily(() => list.replaceChildren(...rows));
}

if (list) {
  document.addEventListener("threadboard:afterUpdate", arrange);
  for (const type of ["mouseleave", "focusout"]) list.addEventListener(type, () => requestAnimationFrame(arrange));
}

// A choice made with the pointer applies at once. From the keyboard, each key is a change, so Enter applies it.
let isTyping = false;
filters.addEventListener("pointerdown", () => (isTyping = false));
filters.addEventListener("keydown", (event) => {
  isTyping = true;
  if (event.key === "Enter" && event.target.matches("select")) filters.requestSubmit();
});
filters.addEventListener("change", ({ target }) => {
  if (!isTyping && target.name !== "q") filters.requestSubmit();
});
