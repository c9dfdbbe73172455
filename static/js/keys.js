// Deciding by keyboard. A key acts only on the card that the reader selected, and only while its end is in view.

import { topEdge } from "./steady.js";
import { toast } from "./toast.js";

const MIN_IN_VIEW_MS = 200; // A key that comes sooner cannot be a reaction to what the card shows.
const SELECTED = "data-own-selected";
const OPEN_DIALOGS = "dialog[open], :popover-open";
const TEXT_BOXES = "input:not([type=checkbox], [type=radio]), textarea, select, [contenteditable]";

// The reason field that `d` led to. Only there, and only until it loses the focus, does Enter deny.
let denialReasonField = null;
let wasRefused = false;
const scrolledIntoViewAt = new WeakMap();

const selected = () => document.querySelector(`.card[${SELECTED}]`);
const isPending = (card) => card?.querySelector(".card-footer.pending");

function select(card) {
  selected()?.removeAttribute(SELECTED);
  card?.setAttribute(SELECTED, "");
  wasRefused = false;
}

function selectNext(direction) {
  // Someone who types in a rhythm has pressed j before they notice that the last key was refused.
  if (direction > 0 && wasRefused && isPending(selected())) {
    wasRefused = false;
    return toast("This request still waits. Decide it, or press j again to skip it.");
  }
  const cards = [...document.querySelectorAll(".card")];
  if (direction < 0) cards.reverse();
  const [next, following] = cards.slice(cards.indexOf(selected()) + 1).filter(isPending);
  if (!next) return toast(`No waiting request ${direction > 0 ? "below" : "above"} this.`);
  select(next);
  next.focus({ preventScroll: true });
  // At the top of the window, it leaves room to see the following cards before their turn.
  if (isWhollyInView(next) && (!following || isWhollyInView(following))) return;
  const outOfView = cards.filter((card) => !showsEnd(card));
  next.scrollIntoView({ block: "start" });
  for (const card of outOfView.filter(showsEnd)) scrolledIntoViewAt.set(card, performance.now());
}

// The bar for ticked cards covers the bottom of the window.
const bulkBar = () => document.querySelector(".inbox:has(.card-tick :enabled:checked) #bulk");
const bottomEdge = () => Math.min(innerHeight, bulkBar()?.getBoundingClientRect().top ?? Infinity);

function isWhollyInView(card) {
  const { top, bottom } = card.getBoundingClientRect();
  return top >= topEdge() && bottom <= bottomEdge();
}

// Whether the buttons are on screen, with the input's last line unless the notes between them fill the window.
function showsEnd(card) {
  const buttons = card.querySelector(".answer button[value=deny]")?.getBoundingClientRect().top;
  if (!(buttons > topEdge() && buttons <= bottomEdge())) return false;
  const lineHeight = parseFloat(getComputedStyle(card).lineHeight);
  const lastLine = card.querySelector(".card-input").getBoundingClientRect().bottom - lineHeight;
  return lastLine >= topEdge() || buttons - lastLine > bottomEdge() - topEdge();
}

function refuse(why) {
  wasRefused = true;
  toast(why);
}

// Returns nothing, and says why, if a key may not press that button now.
function pressableButton(result) {
  const card = selected();
  if (!card) return toast("Select a request first, with j or k.");
  const button = card.querySelector(`.answer button[value=${result}]`);
  if (!button) return toast("That key does not apply to the selected request.");
  if (button.closest(".htmx-request")) return;
  const isUnseen = result === "allow" && performance.now() - scrolledIntoViewAt.get(card) < MIN_IN_VIEW_MS;
  if (button.ariaDisabled || isUnseen) {
    return refuse("This card has only just appeared or moved. Look again, then press the key.");
  }
  if (!showsEnd(card)) return refuse("Scroll to the last line of the selected request first.");
  wasRefused = false;
  return button;
}

function startDenying() {
  const reason = pressableButton("deny")?.form.elements.reason;
  if (!reason) return;
  reason.focus();
  denialReasonField = reason;
  toast("Type a reason if you like. Enter denies, Esc goes back.");
}

// Leaves the field at once, so that the next j is not typed into it.
function finishDenying() {
  const button = pressableButton("deny");
  if (!button) return;
  button.click();
  selected().focus({ preventScroll: true });
}

const unlessTicked = (decide) => () => (bulkBar() ? bulkBar().requestSubmit() : decide());

const ACTIONS = new Map([
  ["j", () => selectNext(1)],
  ["k", () => selectNext(-1)],
  ["a", unlessTicked(() => pressableButton("allow")?.click())],
  ["d", unlessTicked(startDenying)],
  ["x", () => selected()?.querySelector(".card-tick input")?.click()],
  ["?", () => document.getElementById("keys").showPopover()],
  ["Escape", () => select(null)],
]);

document.addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key !== "?");
  if (hasModifier || event.repeat || event.defaultPrevented) return;
  if (event.target === denialReasonField && event.key === "Enter") return finishDenying();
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
