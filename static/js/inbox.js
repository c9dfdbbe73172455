// Tidies cards once they are answered, and counts the calls that a review still includes.

import { guardingButtons } from "./steady.js";

// Resets an answered card's form: its field then follows the server, which brings the text back if the delivery fails.
document.addEventListener("form:done", ({ target: form }) => {
  if (!form.matches(".card .answer")) return;
  form.reset();
  if (document.activeElement.matches(`body, #${form.id} *`)) form.closest(".card").focus({ preventScroll: true });
});

document.getElementById("clear-answered")?.addEventListener("click", () => guardingButtons(() => {
  for (const item of document.querySelectorAll(".inbox-item:not(:has(.card-footer.open))")) item.remove();
}));

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".review-tick input")) return;
  const count = document.querySelectorAll(".review-tick :checked").length;
  for (const label of document.querySelectorAll(".bulk h1, #bulk-decision button")) {
    label.textContent = label.textContent.replace(/\d+/, count).replace(/requests?/, count === 1 ? "request" : "requests");
  }
});
