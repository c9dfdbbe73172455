// The server finds and counts; this steps through its matches and highlights the text in the rows held.

import { applyPatches } from "../patches.js";
import { go } from "./navigation.js";
import { addressWith, ask, trace } from "./window.js";

const MIN_RECOUNT_MS = 1000;
const MAX_PER_ROW = 200;

const sought = () => new URLSearchParams(location.search).get("find") ?? "";

export function startFinding() {
  const form = document.getElementById("find");
  const field = form.elements.find;
  const search = (backwards) => {
    const step = document.getElementById(backwards ? "previous-match" : "next-match");
    if (step && field.value === sought()) return step.click();
    const event = field.value ? null : new URLSearchParams(location.search).get("event");
    go(addressWith({ find: field.value, event }), { isNewPlace: true }).then(highlight);
  };
  field.addEventListener("keydown", (event) => {
    if (!(event.key === "Enter" || (event.key === "Escape" && field.value))) return;
    event.preventDefault();
    if (event.key === "Escape") field.value = "";
    search(event.shiftKey);
  });

  let frame;
  new MutationObserver(() => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(highlight);
  }).observe(trace, { childList: true, characterData: true, subtree: true });
  highlight();
  keepCounting();
}

// A count reads the whole transcript, so a slow one is repeated less often.
function keepCounting() {
  let [timer, wait] = [null, MIN_RECOUNT_MS];
  async function recount() {
    const [address, started] = [location.href, performance.now()];
    timer = null;
    const event = trace.querySelector("[data-own-target]")?.dataset.eventId ?? null;
    const reply = await ask(addressWith({ recount: "", event })).catch(() => null);
    wait = Math.max(MIN_RECOUNT_MS, 10 * (performance.now() - started));
    if (reply && address === location.href) applyPatches(reply.patches);
  }
  document.addEventListener("threadboard:changed", () => sought() && (timer ??= setTimeout(recount, wait)));
}

// Ranges, and not elements, so that the rows stay as the server drew them.
function highlight() {
  if (!sought()) return CSS.highlights?.delete("found");
  const pattern = new RegExp(sought().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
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
  return [...element.textContent.matchAll(pattern)].slice(0, MAX_PER_ROW).map(({ index, 0: text }) => {
    const range = new Range();
    range.setStart(...pointAt(index));
    range.setEnd(...pointAt(index + text.length));
    return range;
  });
}
