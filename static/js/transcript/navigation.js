// Scrolls to where a page or a response opens, and marks the row that the reader chooses.

import { guardingButtons, isInView } from "../steady.js";
import { unfold } from "./folds.js";
import { scrollToEnd } from "./following.js";
import { isResponse, load, loaded, queryWith, rowOf, trace } from "./window.js";

let selectedRow = null;

function select(row, eventId) {
  selectedRow = row.id;
  const isSearchHit = eventId === loaded.dataset.eventId && new URLSearchParams(location.search).has("mark");
  if (!isSearchHit) history.replaceState(history.state, "", queryWith({ event: eventId })); // A reload needs the marks.
  trace.querySelector("[data-own-target]")?.removeAttribute("data-own-target");
  row.toggleAttribute("data-own-target", true);
  htmx.trigger(row, "threadboard:select", { eventId, threadId: row.dataset.threadId });
}

function reveal(row, eventId) {
  guardingButtons(() => {
    unfold(row);
    row.querySelector("details")?.toggleAttribute("open", true);
    row.scrollIntoView({ block: row.offsetHeight > innerHeight / 3 ? "start" : "center" });
  });
  if (eventId) select(row, eventId);
}

const openingRow = () => document.getElementById(loaded.dataset.row);
function scrollToOpening() {
  if (openingRow()) reveal(openingRow(), loaded.dataset.eventId);
  else if ("atEnd" in loaded.dataset) scrollToEnd();
}

history.scrollRestoration = "manual";
addEventListener("DOMContentLoaded", scrollToOpening); // By then the timeline and the inspector are listening.
document.addEventListener("threadboard:afterUpdate", ({ detail }) => {
  document.getElementById(selectedRow)?.toggleAttribute("data-own-target", true); // It may have been loaded again.
  if (isResponse(detail)) scrollToOpening();
});

document.addEventListener("threadboard:jump", ({ detail: { eventId } }) => {
  if (rowOf(eventId)) reveal(rowOf(eventId), eventId);
  else load(() => queryWith({ event: eventId }));
});

trace.addEventListener("click", (event) => {
  const link = event.target.closest(".row-raw, .row-time");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  select(link.parentElement, link.parentElement.dataset.eventId);
  const opener = document.getElementById("open-drawer");
  if (link.matches(".row-raw") && opener.offsetParent) opener.click();
});

// The timeline arrives after the page, and may cover the row at which the page opened.
const first = openingRow();
const deck = new ResizeObserver(() => requestAnimationFrame(() => !isInView(first) && reveal(first)));
if (first) deck.observe(document.getElementById("deck"));
for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => deck.disconnect());
