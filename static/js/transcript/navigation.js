// Scrolls to the event that a link or a response names, marks its row, and keeps the address in step.

import { guardingButtons, isInView } from "../steady.js";
import { forgetUnseen, scrollToEnd } from "./following.js";
import { earlier, isResponse, load, loaded, queryWith, rowOf, trace } from "./window.js";

const here = () => location.pathname + location.search;
const withoutEvent = (address) => address.replace(/[?&]event=[^&]*/, "");

let shownAddress = here();
let { title } = loaded.dataset;
let selectedRow = null;

function showAddress(address, method = "replaceState") {
  history[method](null, "", address);
  shownAddress = here();
}

function select(row, eventId) {
  selectedRow = row.id;
  trace.querySelector("[data-own-target]")?.removeAttribute("data-own-target");
  row.toggleAttribute("data-own-target", true);
  document.dispatchEvent(new CustomEvent("threadboard:select", { detail: { eventId, threadId: row.dataset.threadId } }));
}

function reveal(row) {
  guardingButtons(() => {
    row.querySelector("details")?.toggleAttribute("open", true);
    row.scrollIntoView({ block: row.offsetHeight > innerHeight / 3 ? "start" : "center" });
  });
}

document.addEventListener("threadboard:afterUpdate", ({ detail }) => {
  document.getElementById(selectedRow)?.toggleAttribute("data-own-target", true); // It may have been dropped and loaded again.
  const { address, row: rowId, eventId } = loaded.dataset;
  if (!isResponse(detail) || !address) return;
  document.title = document.title.replace(title, () => (title = loaded.dataset.title));
  const isNewPlace = withoutEvent(address) !== withoutEvent(here());
  showAddress(address, isNewPlace ? "pushState" : "replaceState");
  if (isNewPlace) forgetUnseen();
  const row = document.getElementById(rowId);
  if (!row) return scrollToEnd();
  reveal(row);
  select(row, eventId);
});

document.addEventListener("threadboard:jump", ({ detail: { eventId } }) => {
  const row = rowOf(eventId);
  if (!row) return load(() => queryWith({ event: eventId }));
  showAddress(queryWith({ event: eventId }));
  reveal(row);
  select(row, eventId);
});

trace.addEventListener("click", (event) => {
  const link = event.target.closest(".row-raw, .row-time");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const row = link.parentElement;
  showAddress(queryWith({ event: row.dataset.eventId }));
  select(row, row.dataset.eventId);
  const opener = document.getElementById("open-drawer");
  if (link.matches(".row-raw") && opener.offsetParent) opener.click();
});

history.scrollRestoration = "manual";
addEventListener("popstate", () => here() !== shownAddress && location.reload());

const linked = document.getElementById(loaded.dataset.row);
const first = linked ?? trace.querySelector(".row:has(.card-footer.pending)");
// By then the timeline and the inspector are listening.
if (linked) addEventListener("DOMContentLoaded", () => select(linked, loaded.dataset.eventId));
if (first) {
  reveal(first);
  // The timeline arrives after the page, and may cover that row.
  const timeline = new ResizeObserver(() => requestAnimationFrame(() => first.isConnected && !isInView(first) && reveal(first)));
  timeline.observe(document.getElementById("deck"));
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => timeline.disconnect(), { once: true });
} else if ("running" in loaded.dataset || !earlier.hidden) scrollToEnd();
