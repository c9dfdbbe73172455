// Clears answered cards on request, and keeps the ticks over a reload and Back.

import { guardingButtons } from "./steady.js";

const clearButton = document.getElementById("clear-answered");
clearButton?.addEventListener("click", () => guardingButtons(() => {
  for (const card of document.querySelectorAll(".card:not(:has(.card-footer.open))")) {
    document.querySelector(`#queue li:has([href="#${card.id}"])`)?.remove();
    card.remove();
  }
}));

// Browsers restore checkboxes by position, which would tick other cards once the queue has changed.
const bulkForm = document.getElementById("bulk");
if (bulkForm) {
  const ticked = sessionStorage.getItem("ticked")?.split(",") ?? [];
  for (const box of document.querySelectorAll(".card-tick :enabled")) box.checked ||= ticked.includes(box.value);
  addEventListener("pagehide", () => sessionStorage.setItem("ticked", new FormData(bulkForm).getAll("request")));
}
