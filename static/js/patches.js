// Applies the server's patches: each one updates, adds or removes one element by its id.

import { morph } from "./morph.js";
import { steadily } from "./steady.js";
import { writeTimes } from "./times.js";

export function applyPatches(patches) {
  if (!patches.length) return;
  document.dispatchEvent(new CustomEvent("patching", { detail: { patches } }));
  const added = steadily(() => patches.map(apply).filter(Boolean));
  document.dispatchEvent(new CustomEvent("patched", { detail: { added } }));
}

// Returns the element if it is new to the page.
function apply(patch) {
  const present = document.getElementById(patch.id);
  if (!patch.html) return present?.remove();
  const fresh = parse(patch.html);
  const list = document.getElementById(patch.into);
  if (present) {
    const hasMoved = present.dataset.order !== fresh.dataset.order;
    morph(present, fresh);
    if (hasMoved && list) insert(present, list);
    htmx.process(present);
  } else if (list && isBeyondEdge(fresh, list)) {
    list.dispatchEvent(new CustomEvent("skipped", { detail: { id: patch.id, isLater: isLater(fresh, list) } }));
  } else if (list) {
    insert(fresh, list);
    htmx.process(fresh);
    return fresh;
  }
}

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  writeTimes(template.content);
  return template.content.firstElementChild;
}

// A row from beyond the part of a list that is loaded would hide the gap before it.
const isBeyondEdge = (row, list) => row.dataset.order < edgeOf(list, "floor") || isLater(row, list);
const isLater = (row, list) => row.dataset.order > edgeOf(list, "ceiling");
const edgeOf = (list, bound) => list.parentElement.querySelector(`:scope > [data-${bound}]`)?.dataset[bound];

function insert(element, list) {
  const { order } = element.dataset;
  const follows = ({ dataset }) => ("descending" in list.dataset ? dataset.order < order : dataset.order > order);
  let previous = list.lastElementChild;
  while (previous && (previous === element || follows(previous))) previous = previous.previousElementSibling;
  if (previous) previous.after(element);
  else list.prepend(element);
}
