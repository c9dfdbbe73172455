// Deciding by keyboard. A key acts only on the card that the reader selected, and only while its end is in view.

import { guardingButtons, topEdge } from "./steady.js";
import { toast } from "./toast.js";

const SELECTED = "data-own-selected";
const OPEN_DIALOGS = "dialog[open], dialog:popover-open";
const TEXT_BOXES = "input:not([type=checkbox], [type=radio]), textarea, select, [contenteditable]";

const ACTIONS = new Map([
  ["j", () => selectNext(1)],
  ["k", () => selectNext(-1)],
  ["a", () => pressableButton("allow")?.click()],
  ["d", startDenying],
  ["?", () => document.getElementById("keys").showPopover()],
  ["Escape", () => select(null)],
]);

// The reason field that `d` led to. Only there, and only until it loses the focus, does Enter deny.
let denialReasonField = null;

const selected = () => document.querySelector(`.card[${SELECTED}]`);

function select(card) {
  selected()?.removeAttribute(SELECTED);
  card?.setAttribute(SELECTED, "");
}

function selectNext(direction) {
  const cards = [...document.querySelectorAll(".card")];
  if (direction < 0) cards.reverse();
  const next = cards.slice(cards.indexOf(selected()) + 1).find((card) => card.querySelector(".card-footer.pending"));
  if (!next) return;
  select(next);
  next.focus({ preventScroll: true });
  const fits = next.offsetHeight < bottomEdge() - topEdge();
  guardingButtons(() => next.scrollIntoView({ block: fits ? "nearest" : "start" }));
}

// The bar for ticked cards covers the bottom of the window.
const bulkBar = () => document.querySelector(".inbox:has(:enabled:checked) #bulk");
const bottomEdge = () => Math.min(innerHeight, bulkBar()?.getBoundingClientRect().top ?? Infinity);

// Returns nothing, and says why, if a key may not press that button now.
function pressableButton(result) {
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
  const reason = pressableButton("deny")?.form.elements.reason;
  if (!reason) return;
  reason.focus();
  denialReasonField = reason;
  toast("Type a reason if you like. Enter denies, Esc goes back.");
}

document.addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key !== "?");
  if (hasModifier || event.repeat || event.defaultPrevented) return;
  if (event.target === denialReasonField && event.key === "Enter") return pressableButton("deny")?.click();
  if (event.target === denialReasonField && event.key === "Escape") return selected().focus({ preventScroll: true });
  if (!ACTIONS.has(event.key) || event.target.closest(TEXT_BOXES) || document.querySelector(OPEN_DIALOGS)) return;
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
document.addEventListener("focusout", () => (denialReasonField = null));
