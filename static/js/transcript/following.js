// Follows the end of the transcript while the reader is there, and otherwise counts what they have not seen.

import { disarmButtons, guardingButtons, isInView } from "../steady.js";
import { drawAfresh, edge, readersPlace, trace, trim } from "./window.js";

const NEAR_END_PX = 48;

const jump = document.getElementById("jump");
const unseen = new Set();
let unseenInBursts = 0;

const isAtEnd = () => edge("later").hidden && document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_END_PX;
// A page whose logs are still being read is short, so its top is its end. Following would scroll its header away.
const isAtTopOfFinished = () => !scrollY && document.querySelector("#session-header .state.good");
const isPaging = () => "ownPaging" in trace.dataset;
const theEnd = () => ({ eventId: "", then: scrollToEnd });

export function scrollToEnd() {
  guardingButtons(() => scrollTo(0, document.documentElement.scrollHeight));
  forgetUnseen();
}

export function forgetUnseen() {
  unseen.clear();
  unseenInBursts = 0;
  jump.hidden = true;
}

// Following would carry a waiting card's buttons, or selected text, away from the pointer.
export function isFollowing() {
  if (isAtTopOfFinished()) return false;
  return isAtEnd() && getSelection().isCollapsed && ![...trace.querySelectorAll(".card-footer.pending")].some(isInView);
}

export function announceBurst(count) {
  if (isFollowing()) return drawAfresh(() => (isFollowing() ? theEnd() : readersPlace()));
  unseenInBursts += count;
  offerUnseen();
  drawAfresh();
}

export function startFollowing() {
  let wasFollowing = false;
  document.addEventListener("patching", ({ detail: { patches } }) => {
    wasFollowing = patches.some(({ into }) => into === trace.id) && !isPaging() && isFollowing();
  });
  document.addEventListener("patched", ({ detail: { added } }) => {
    if (isPaging()) return;
    const rows = added.filter((element) => element.parentElement === trace);
    if (wasFollowing) scrollToEnd();
    else rows.filter((row) => row.getBoundingClientRect().top > innerHeight).forEach(({ id }) => unseen.add(id));
    offerUnseen();
    trim();
  });
  trace.addEventListener("skipped", ({ detail: { id, isLater } }) => isLater && unseen.add(id));
  document.addEventListener("click", (event) => {
    if (!event.target.closest("#jump, #newest")) return;
    event.preventDefault();
    if (edge("later").hidden) scrollToEnd();
    else drawAfresh(theEnd);
  });
  addEventListener("scroll", () => isAtEnd() && forgetUnseen(), { passive: true });
  offsetDeck();
}

function offerUnseen() {
  const count = unseen.size + unseenInBursts;
  jump.hidden = !count;
  jump.textContent = `${count.toLocaleString()} new ↓`;
}

// The lanes load late and grow, which would push the rows down.
function offsetDeck() {
  const deck = document.getElementById("deck");
  let height = deck.offsetHeight;
  new ResizeObserver(() => {
    const growth = deck.offsetHeight - height;
    height += growth;
    if (growth && scrollY) scrollBy(0, growth);
    else if (growth) disarmButtons();
  }).observe(deck);
}
