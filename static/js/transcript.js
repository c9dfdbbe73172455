// The session page and its list of threads. The timeline and the inspector hear of changes by events on `document`.

import { cursor } from "./socket.js";
import { redraw, trace } from "./transcript/window.js";
import "./transcript/previews.js"; // Before following.js, which scrolls to the end of what this adds.
import "./transcript/following.js";
import "./transcript/navigation.js";
import "./transcript/find.js";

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

let change = cursor();
document.addEventListener("threadboard:afterUpdate", () => {
  if (cursor() === change) return;
  change = cursor();
  document.dispatchEvent(new CustomEvent("threadboard:changed", { detail: { change } }));
});
