// The list of threads: narrowing it, closing it, and drawing rows again when it brings a new name.

import { redraw, trace } from "./window.js";

const picker = document.getElementById("picker");

picker.addEventListener("input", ({ target }) => {
  for (const item of picker.querySelectorAll("li")) {
    item.toggleAttribute("data-own-hidden", !item.textContent.toLowerCase().includes(target.value.toLowerCase()));
  }
});
picker.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  picker.open = false;
  picker.firstElementChild.focus();
});
document.addEventListener("click", ({ target }) => (picker.open &&= picker.contains(target)));

// A row may be drawn before anything says which agent its thread runs.
function outdatesRows({ element: { id, dataset: { speaker, name } } }) {
  if (speaker === undefined) return false;
  const shown = document.getElementById(id);
  return shown ? shown.dataset.name !== name : speaker && [...trace.children].some(({ dataset }) => dataset.threadId === speaker);
}
document.addEventListener("threadboard:beforeUpdate", ({ detail: { swaps } }) => swaps.some(outdatesRows) && redraw());
