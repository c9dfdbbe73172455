// The session page and its list of threads. The timeline and the inspector hear of changes by events on `document`.

import { redraw, trace } from "./transcript/window.js";
import "./transcript/navigation.js";

document.getElementById("picker").addEventListener("input", ({ target }) => {
  for (const item of document.getElementById("threads").children) {
    item.toggleAttribute("data-own-hidden", !item.textContent.toLowerCase().includes(target.value.toLowerCase()));
  }
});

// The style sheet times the silence after a preview's last piece.
document.getElementById("previews").addEventListener("animationend", ({ target }) => target.closest(".preview").remove());

// A row may be drawn before anything says which agent its thread runs.
function outdatesRows({ element: { id, dataset: { speaker, name } } }) {
  if (speaker === undefined) return false;
  const shown = document.getElementById(id);
  if (shown) return shown.dataset.name !== name;
  return speaker && trace.querySelector(`[data-thread-id="${CSS.escape(speaker)}"]`);
}
document.addEventListener("threadboard:beforeUpdate", ({ detail: { swaps } }) => swaps.some(outdatesRows) && redraw());
