// Scrolls to where a page or a response opens, and marks the row that the reader chooses.

import { guardingButtons, isInView } from "../steady.js";
import { revealMatch } from "./find.js";
import { unfold } from "./folds.js";
import { scrollToEnd } from "./following.js";
import { isRowsResponse, load, loaded, queryWith, rowOf, trace } from "./window.js";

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

// The row at which the page opened. It is kept in view as bodies and the timeline arrive, until the reader moves.
let opening = null;
for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => (opening = null), true);

function keepOpeningInView() {
  if (!opening?.isConnected) return;
  if (!isInView(opening)) reveal(opening);
  if (loaded.dataset.eventId) revealMatch(opening);
}

function scrollToOpening() {
  opening = document.getElementById(loaded.dataset.row);
  if (opening) reveal(opening, loaded.dataset.eventId);
  else if ("atEnd" in loaded.dataset) scrollToEnd();
  keepOpeningInView();
}

history.scrollRestoration = "manual";
addEventListener("DOMContentLoaded", scrollToOpening); // By then the timeline and the inspector are listening.
document.addEventListener("threadboard:afterUpdate", ({ detail }) => {
  document.getElementById(selectedRow)?.toggleAttribute("data-own-target", true); // It may have been loaded again.
  if (isRowsResponse(detail)) scrollToOpening();
  // The timeout lets htmx end the body's request first.
  else if (detail.swaps.some(({ element }) => element.matches(".body"))) setTimeout(keepOpeningInView);
});
new ResizeObserver(() => requestAnimationFrame(keepOpeningInView)).observe(document.getElementById("deck"));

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
