// The htmx extension with the swap styles `morph`, `upsert` and `remove`. web/live/swaps.py describes them.

import { morph } from "./morph.js";
import { steadily } from "./steady.js";
import { writeTimes } from "./times.js";

htmx.defineExtension("morph", {
  // Collects the swaps of one message or response, and applies them together when htmx settles it.
  handleSwap(style, target, fragment, settleInfo) {
    if (!["morph", "upsert", "remove"].includes(style)) return false;
    if (!settleInfo.swaps) settleInfo.tasks.push(() => applySwaps(settleInfo.swaps));
    const content = fragment.content ?? fragment;
    writeTimes(content);
    (settleInfo.swaps ??= []).push(...[...content.children].map((element) => ({ style, element, target })));
    return true;
  },
});

function applySwaps(swaps) {
  const subscriptionOf = (element) => document.querySelector(`#socket [id="${CSS.escape(element.id)}"]`);
  if (swaps.every(({ element }) => element.isEqualNode(subscriptionOf(element)))) return; // Only a heartbeat.
  document.dispatchEvent(new CustomEvent("threadboard:beforeUpdate", { detail: { swaps } }));
  const added = steadily(() => {
    const applied = swaps.map(apply).filter(Boolean);
    document.dispatchEvent(new CustomEvent("threadboard:swapped")); // What its listeners change is held still too.
    return applied;
  });
  document.dispatchEvent(new CustomEvent("threadboard:afterUpdate", { detail: { swaps, added } }));
}

// Returns the element if it is new to the page.
function apply({ style, element: fresh, target }) {
  const replacesTarget = style === "morph" && !fresh.id && target !== document.body;
  const present = replacesTarget ? target : document.getElementById(fresh.id);
  if (style === "remove") return present?.remove();
  if (present) {
    const order = present.dataset.order;
    morph(present, fresh);
    if (style === "upsert" && order !== present.dataset.order) insert(present, target);
    return htmx.process(present);
  }
  if (style === "morph") return;
  // A row from beyond the loaded part of a list would hide the gap before it.
  const edge = (bound) => target.parentElement.querySelector(`:scope > [data-${bound}]`)?.dataset[bound];
  const isLater = fresh.dataset.order > edge("ceiling");
  const isEarlier = fresh.dataset.order < edge("floor");
  if (isLater || isEarlier) return void htmx.trigger(target, "skipped", { id: fresh.id, isLater });
  insert(fresh, target);
  htmx.process(fresh);
  return fresh;
}

function insert(element, list) {
  const { order } = element.dataset;
  const follows = ({ dataset }) => ("descending" in list.dataset ? dataset.order < order : dataset.order > order);
  let previous = list.lastElementChild;
  while (previous && (previous === element || follows(previous))) previous = previous.previousElementSibling;
  if (previous) previous.after(element);
  else list.prepend(element);
}
