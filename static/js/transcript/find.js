// The server finds and counts. This adds the keys of the Find field, highlights the text in the loaded rows,
// and brings a row's match into view.

import { guardingButtons, topEdge } from "../steady.js";
import { isRowsResponse, load, queryWith, trace } from "./window.js";

const MAX_HIGHLIGHTS_PER_ROW = 200;

const parameter = (name) => new URLSearchParams(location.search).get(name) ?? "";
const field = document.getElementById("find").elements.find;

field.addEventListener("keydown", (event) => {
  if (event.key === "Escape") field.value = "";
  else if (event.key !== "Enter") return;
  const step = document.getElementById(event.shiftKey ? "previous-match" : "next-match");
  if (field.value && !(step && field.value === parameter("find"))) return; // The form submits a new search.
  event.preventDefault();
  if (field.value) step.click();
  else if (parameter("find")) load(() => queryWith({ find: "", event: parameter("event") }));
});

// A search hit's link names the matches as they are written, and the body that holds them.
let marks = new URLSearchParams(location.search).getAll("mark").filter(Boolean);
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const atWordStart = (mark) => (/^[\p{Ll}\p{N}]/u.test(mark) ? "(?<![\\p{LC}\\p{N}])" : "") + escaped(mark);

function pattern() {
  if (parameter("find")) return new RegExp(escaped(parameter("find")), "giu");
  return marks.length ? new RegExp(marks.map(atWordStart).join("|").replaceAll(" ", "\\s*"), "gu") : null;
}

// Ranges, and not elements, so that the rows stay as the server drew them.
function highlight() {
  const sought = pattern();
  if (!sought) return CSS.highlights?.delete("found");
  const ranges = [...trace.querySelectorAll(".row-content")].flatMap((content) => rangesIn(content, sought));
  CSS.highlights?.set("found", new Highlight(...ranges));
}

// Loads one more body if the match is not there yet, so call it again when a body arrives.
export function revealMatch(row) {
  if (!pattern()) return;
  const scope = document.getElementById(`body-${parameter("body")}`) ?? row;
  const parts = scope.matches(".body") ? [scope] : [...scope.querySelectorAll(".row-content")];
  const range = parts.flatMap((part) => rangesIn(part, pattern())).find(canBeShown);
  if (range) return guardingButtons(() => scrollToRange(range));
  if (scope.querySelector(".htmx-request")) return;
  const next = scope.querySelector(".loading") ?? scope.querySelector('.more[hx-get$="?whole"]');
  if (next) htmx.trigger(next, next.matches(".loading") ? "intersect" : "click");
}

// An open call hides the line of its result that it shows while closed.
const canBeShown = ({ endContainer: { parentElement: at } }) => at.closest("details:not([open])") || at.checkVisibility();

function scrollToRange(range) {
  for (let outer = range.endContainer.parentElement; outer !== trace; outer = outer.parentElement) {
    if (outer.matches("details")) outer.open = true;
    const overhang = range.getBoundingClientRect().right - outer.getBoundingClientRect().right;
    if (overhang > 0) outer.scrollLeft += overhang + outer.clientWidth / 4;
  }
  const { top, bottom } = range.getBoundingClientRect();
  if (top < topEdge() || bottom > innerHeight * 0.75) scrollBy(0, top - (topEdge() + innerHeight) / 2);
}

// Highlighted code splits a phrase over several text nodes.
function rangesIn(element, pattern) {
  const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let [node, start] = [nodes.nextNode(), 0];
  const pointAt = (offset) => {
    while (start + node.length < offset) [start, node] = [start + node.length, nodes.nextNode()];
    return [node, offset - start];
  };
  return [...element.textContent.matchAll(pattern)].slice(0, MAX_HIGHLIGHTS_PER_ROW).map(({ index, 0: text }) => {
    const range = new Range();
    range.setStart(...pointAt(index));
    range.setEnd(...pointAt(index + text.length));
    return range;
  });
}

highlight();
document.addEventListener("threadboard:afterUpdate", ({ detail }) => {
  if (isRowsResponse(detail) && parameter("find")) marks = [];
  highlight();
});
