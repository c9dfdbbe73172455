// Follows the end of the transcript while the reader is there, and otherwise counts what they have not seen.

import { disarmButtons, guardingButtons, isInView } from "../steady.js";
import { isRowsResponse, later, redraw, trace } from "./window.js";

const NEAR_END_PX = 48;

const [jump, deck] = ["jump", "deck"].map((id) => document.getElementById(id));
const unseenRows = new Set();
let unseenInBursts = 0;
let wasFollowing = false;

const isAtEnd = () => later.hidden && document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_END_PX;

// Not at the top of a summary or of a finished session that is still being read, nor if buttons or selected text would move.
function isFollowing() {
  if (!scrollY && document.querySelector("#session-header .state.good, .run-summary")) return false;
  return isAtEnd() && getSelection().isCollapsed && ![...trace.querySelectorAll(".card-footer.pending")].some(isInView);
}

export function scrollToEnd() {
  guardingButtons(() => scrollTo(0, document.documentElement.scrollHeight));
  forgetUnseen();
}

function forgetUnseen() {
  unseenRows.clear();
  unseenInBursts = 0;
  jump.hidden = true;
}

document.addEventListener("threadboard:beforeUpdate", ({ detail: { swaps } }) => {
  wasFollowing = swaps.some(({ target }) => target.matches("#trace, #previews")) && isFollowing();
});

document.addEventListener("threadboard:afterUpdate", ({ detail }) => {
  if (isRowsResponse(detail)) return;
  const burst = Number(detail.swaps.find(({ element }) => element.id === "burst")?.element.dataset.burst ?? 0);
  if (burst) redraw(isFollowing);
  if (wasFollowing) return scrollToEnd();
  for (const row of detail.added) {
    if (row.parentElement === trace && row.getBoundingClientRect().top > innerHeight) unseenRows.add(row.id);
  }
  unseenInBursts += burst;
  const count = unseenRows.size + unseenInBursts;
  Object.assign(jump, { hidden: !count, textContent: `${count.toLocaleString()} new ↓` });
});

trace.addEventListener("skipped", ({ detail: { id, isLater } }) => isLater && unseenRows.add(id));
addEventListener("scroll", () => isAtEnd() && forgetUnseen(), { passive: true });
document.addEventListener("message-sent", scrollToEnd);
document.addEventListener("htmx:pushedIntoHistory", forgetUnseen);
jump.addEventListener("click", () => (later.hidden ? scrollToEnd() : redraw(() => true)));

// The timeline loads late and grows, which would push the rows down.
let deckHeight = deck.offsetHeight;
new ResizeObserver(() => {
  const growth = deck.offsetHeight - deckHeight;
  deckHeight += growth;
  if (growth && scrollY) scrollBy(0, growth);
  else if (growth) disarmButtons();
}).observe(deck);
