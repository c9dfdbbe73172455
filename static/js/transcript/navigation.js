// Goes to an event, a filter or a match without loading the page again, and keeps the address in step.

import { applyPatches } from "../patches.js";
import { watchInstead } from "../socket.js";
import { guardingButtons, isInView } from "../steady.js";
import { forgetUnseen, scrollToEnd } from "./following.js";
import { addressWith, edge, load, replaceRows, trace } from "./window.js";

const here = () => location.pathname + location.search;

export let opening;
let shownAddress = here();
let selectedRow = null;

export function startNavigating(first) {
  opening = first;
  history.scrollRestoration = "manual";
  // The other panels' scripts must be listening first.
  if (first.target) addEventListener("DOMContentLoaded", () => select(document.getElementById(first.target), first.eventId));
  const row = document.getElementById(first.target) ?? trace.querySelector(".row:has(.card-footer.pending)");
  if (row) keepInView(row);
  else if ("live" in trace.dataset || !edge("earlier").hidden) scrollToEnd();

  document.addEventListener("threadboard:jump", ({ detail }) => jumpTo(detail.eventId));
  document.addEventListener("click", followLink);
  document.addEventListener("patched", ({ detail: { added } }) => added.filter(({ id }) => id === selectedRow).forEach(mark));
  addEventListener("popstate", () => here() !== shownAddress && location.reload());
}

export function go(address, { isNewPlace = false, picker = false } = {}) {
  const url = new URL(address, location.href);
  if (picker) url.searchParams.set("picker", "");
  return load(url, (reply, meanwhile) => {
    const isSameView = JSON.stringify(JSON.parse(reply.opening.hello).of) === JSON.stringify(JSON.parse(opening.hello).of);
    document.title = document.title.replace(opening.title, () => reply.opening.title);
    opening = reply.opening;
    showAddress(opening.address, isNewPlace || !isSameView);
    replaceRows(reply.patches);
    if (isSameView) applyPatches(meanwhile);
    else forgetUnseen();
    watchInstead(JSON.parse(opening.hello));
    const row = document.getElementById(opening.target);
    if (!row) return scrollToEnd();
    reveal(row);
    select(row, opening.eventId);
  });
}

function jumpTo(eventId) {
  const address = addressWith({ event: eventId });
  const row = [...trace.children].find(({ dataset }) => dataset.eventId === eventId);
  if (!row) return go(address);
  showAddress(address);
  reveal(row);
  select(row, eventId);
}

function followLink(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const link = event.target.closest("#trace .row-raw, #trace .row-time, #filters a, #matches a");
  if (!link) return;
  event.preventDefault();
  const row = link.closest("#trace > *");
  if (!row) return go(link.href, { picker: Boolean(link.closest("#filters")) });

  showAddress(addressWith({ event: row.dataset.eventId }));
  select(row, row.dataset.eventId);
  const opener = document.getElementById("open-drawer");
  if (link.matches(".row-raw") && opener.offsetParent) opener.click();
}

function showAddress(address, isNewPlace = false) {
  history[isNewPlace ? "pushState" : "replaceState"](null, "", address);
  shownAddress = here();
}

function select(row, eventId) {
  mark(row);
  document.dispatchEvent(new CustomEvent("threadboard:select", { detail: { eventId, threadId: row.dataset.threadId } }));
}

function mark(row) {
  selectedRow = row.id;
  trace.querySelector("[data-own-target]")?.removeAttribute("data-own-target");
  row.toggleAttribute("data-own-target", true);
}

function reveal(row) {
  guardingButtons(() => {
    row.querySelector("details")?.toggleAttribute("open", true);
    row.scrollIntoView({ block: row.offsetHeight > innerHeight / 3 ? "start" : "center" });
  });
}

// The lanes arrive after the page, and may cover the row that it opened at.
function keepInView(row) {
  reveal(row);
  const lanes = new ResizeObserver(() => requestAnimationFrame(() => row.isConnected && !isInView(row) && reveal(row)));
  lanes.observe(document.getElementById("deck"));
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => lanes.disconnect(), { once: true });
}
