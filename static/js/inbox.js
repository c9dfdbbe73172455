// Answered cards stay where they are until someone clears them.

import "./countdown.js";
import { guardingButtons } from "./steady.js";

document.getElementById("clear-answered")?.addEventListener("click", () =>
  guardingButtons(() => {
    for (const card of document.querySelectorAll(".card:not(:has(.card-footer.open))")) {
      document.querySelector(`#queue li:has([href="#${card.id}"])`)?.remove();
      card.remove();
    }
  }),
);

// A cleared card's outcome may still be corrected, which would bring its line in the queue back.
document.addEventListener("patched", ({ detail: { added } }) => {
  for (const line of added.filter((element) => element.parentElement?.id === "queue")) {
    if (!document.querySelector(line.firstElementChild.hash)) line.remove();
  }
});
