// The server finds and counts. This adds the keys of the Find field, and highlights the text in the loaded rows.

import { load, queryWith, trace } from "./window.js";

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

// Ranges, and not elements, so that the rows stay as the server drew them.
function highlight() {
  if (!parameter("find")) return CSS.highlights?.delete("found");
  const pattern = new RegExp(parameter("find").replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
  const ranges = [...trace.querySelectorAll(".row-content")].flatMap((content) => rangesIn(content, pattern));
  CSS.highlights?.set("found", new Highlight(...ranges));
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
document.addEventListener("threadboard:afterUpdate", highlight);
