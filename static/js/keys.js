// Deciding by keyboard. A key acts only on the card that the reader selected, and only while its end is in view.

import { guardingButtons, topEdge } from "./steady.js";
import { toast } from "./toast.js";

const SELECTED = "data-own-selected";
const TEXT_BOXES = "input:not([type=checkbox]), textarea, select, [contenteditable]";
const HELP = `
  <h2 id="keys-title">Keys</h2>
  <dl>
    <dt><kbd>j</kbd></dt><dd>Select the next waiting request</dd>
    <dt><kbd>k</kbd></dt><dd>Select the previous one</dd>
    <dt><kbd>a</kbd></dt><dd>Approve the selected request</dd>
    <dt><kbd>d</kbd></dt><dd>Deny it: type a reason if you like, then press <kbd>Enter</kbd></dd>
    <dt><kbd>Esc</kbd></dt><dd>Leave the reason, or drop the selection</dd>
  </dl>
  <p class="muted">A key decides nothing on a card that has just appeared or moved, or whose last line is off screen.</p>
  <form method="dialog"><button class="button">Close</button></form>`;

const ACTIONS = new Map([
  ["j", () => step(1)],
  ["k", () => step(-1)],
  ["a", () => readyButton("allow")?.click()],
  ["d", startDenying],
  ["?", showHelp],
  ["Escape", () => select(null)],
]);

// The reason field that `d` led to. Only there, and only until it loses the focus, does Enter deny.
let denying = null;

const selected = () => document.querySelector(`.card[${SELECTED}]`);

function select(card) {
  selected()?.removeAttribute(SELECTED);
  card?.setAttribute(SELECTED, "");
}

function step(direction) {
  const cards = [...document.querySelectorAll(".card")];
  if (direction < 0) cards.reverse();
  const next = cards.slice(cards.indexOf(selected()) + 1).find((card) => card.querySelector(".card-footer.pending"));
  if (!next) return;
  select(next);
  next.focus({ preventScroll: true });
  const fits = next.offsetHeight < bottomEdge() - topEdge();
  guardingButtons(() => next.scrollIntoView({ block: fits ? "nearest" : "start" }));
}

function bottomEdge() {
  const bar = document.getElementById("bulk");
  const isShown = bar && getComputedStyle(bar).visibility === "visible";
  return isShown ? Math.min(innerHeight, bar.getBoundingClientRect().top) : innerHeight;
}

// Returns nothing, and says why, if a key may not press that button now.
function readyButton(result) {
  const card = selected();
  if (!card) return toast("Select a request first, with j or k.");
  const button = card.querySelector(`.answer button[value=${result}]`);
  if (!button) return toast("That key does not apply to the selected request.");
  if (button.closest(".htmx-request")) return;
  if (button.ariaDisabled) return toast("This card has only just appeared or moved. Look again, then press the key.");
  const lastLine = card.querySelector(".card-input").getBoundingClientRect().bottom;
  const lineHeight = parseFloat(getComputedStyle(card).lineHeight);
  if (lastLine - lineHeight < topEdge() || button.getBoundingClientRect().top > bottomEdge()) {
    return toast("Scroll to the last line of the selected request first.");
  }
  return button;
}

function startDenying() {
  const reason = readyButton("deny")?.form.elements.reason;
  if (!reason) return;
  reason.focus();
  denying = reason;
  toast("Type a reason if you like. Enter denies, Esc goes back.");
}

function onReasonKey(event) {
  if (event.key === "Enter") readyButton("deny")?.click();
  if (event.key === "Escape") denying.closest(".card").focus({ preventScroll: true });
}

function showHelp() {
  const dialog = Object.assign(document.createElement("dialog"), { className: "keys", innerHTML: HELP });
  dialog.setAttribute("aria-labelledby", "keys-title");
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

document.addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key !== "?");
  if (hasModifier || event.repeat || event.defaultPrevented) return;
  if (event.target === denying) return onReasonKey(event);
  if (!ACTIONS.has(event.key) || event.target.closest(TEXT_BOXES) || document.querySelector("dialog[open]")) return;
  if (!document.querySelector(".inbox, .card .answer, .alone .card")) return;
  if (event.key !== "Escape") event.preventDefault();
  ACTIONS.get(event.key)();
});

document.addEventListener("click", ({ target }) => {
  const queued = target.closest("#queue a");
  select(queued ? document.querySelector(queued.hash) : target.closest(".card"));
});

// Someone who has tabbed to another card must not decide the one that they left.
document.addEventListener("focusin", ({ target }) => {
  const card = target.closest(".card");
  if (card && card !== selected()) select(null);
});
document.addEventListener("focusout", () => (denying = null));

const helpButton = document.getElementById("show-keys");
helpButton?.addEventListener("click", showHelp);
helpButton?.removeAttribute("hidden");
