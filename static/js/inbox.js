// Tidies cards once they are answered.

import { guardingButtons } from "./steady.js";

// Resets an answered card's form: its field then follows the server, which brings the text back if the delivery fails.
document.addEventListener("form:done", ({ target: form }) => {
  if (!form.matches(".card .answer")) return;
  form.reset();
  if (document.activeElement.matches(`body, #${form.id} *`)) form.closest(".card").focus({ preventScroll: true });
});

document.getElementById("clear-answered")?.addEventListener("click", () => guardingButtons(() => {
  for (const card of document.querySelectorAll(".card:not(:has(.card-footer.open))")) {
    document.querySelector(`#queue li:has([href="#${card.id}"])`)?.remove();
    card.remove();
  }
}));
