// Tidies cards once they are answered, and keeps the inbox's ticks over a reload and Back.

import { guardingButtons } from "./steady.js";

// After a reset the field follows the server's HTML again, which brings the text back if the delivery fails.
document.addEventListener("form:done", ({ target: form }) => {
  if (!form.matches(".card .answer")) return;
  form.reset();
  if (document.activeElement.matches(`body, #${form.id} *`)) form.closest(".card").focus({ preventScroll: true });
});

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
