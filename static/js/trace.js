// Opens a trace at the right row, follows its end while the reader is there, and bounds how many rows it holds.

import { applyPatches } from "./patches.js";
import { guardingButtons, isInView, steadily } from "./steady.js";

const MOST_ROWS = 1500;
const NEAR_END_PX = 48;

const trace = document.getElementById("trace");
const jump = document.getElementById("jump");

const isAtEnd = () => document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_END_PX;
const scrollToEnd = () => scrollTo(0, document.documentElement.scrollHeight);

export function openTrace() {
  if (!trace) return;
  const target = document.getElementById(trace.dataset.target);
  if (target) {
    target.toggleAttribute("data-own-target", true);
    target.querySelector("details")?.toggleAttribute("open", true);
  }
  const first = target ?? trace.querySelector(".row:has(.card-footer.pending)");
  if (first) first.scrollIntoView({ block: first.offsetHeight > innerHeight / 2 ? "start" : "center" });
  else if ("live" in trace.dataset) scrollToEnd();
  followEnd();
  catchUpAfterPaging();
}

function followEnd() {
  let isFollowing = false;
  document.addEventListener("patching", () => {
    // Following would carry a waiting card's buttons, or selected text, away from the pointer.
    const isBusy = [...trace.querySelectorAll(".card-footer.pending")].some(isInView) || !getSelection().isCollapsed;
    isFollowing = isAtEnd() && !isBusy && !document.querySelector("[data-own-paging]");
  });
  document.addEventListener("patched", ({ detail: { added } }) => {
    const rows = added.filter((element) => element.parentElement === trace);
    if (rows.length && isFollowing) {
      steadily(dropOldest);
      guardingButtons(scrollToEnd);
    } else if (rows.some((row) => row.getBoundingClientRect().top > innerHeight)) {
      jump.hidden = false;
    }
  });
  jump.addEventListener("click", () => guardingButtons(scrollToEnd));
  addEventListener("scroll", () => (jump.hidden ||= isAtEnd()), { passive: true });
}

function dropOldest() {
  if (trace.childElementCount <= MOST_ROWS) return;
  while (trace.childElementCount > MOST_ROWS) trace.firstElementChild.remove();
  const edge = document.getElementById("earlier");
  edge.hidden = false;
  edge.dataset.floor = trace.firstElementChild.dataset.order;
  for (const name of ["href", "hx-get"]) edge.firstElementChild.setAttribute(name, `?before=${edge.dataset.floor}`);
  htmx.process(edge);
}

// A row may change after the server has drawn its page and before that page is here.
function catchUpAfterPaging() {
  let skipped = null;
  trace.addEventListener("skipped", ({ detail: patch }) => skipped?.push(patch));
  for (const edge of document.querySelectorAll(".edge")) {
    edge.addEventListener("htmx:beforeRequest", ({ detail: { xhr } }) => {
      skipped = [];
      edge.toggleAttribute("data-own-paging", true);
      xhr.addEventListener("loadend", () => {
        const missed = skipped ?? [];
        skipped = null;
        applyPatches(missed);
        edge.removeAttribute("data-own-paging");
      });
    });
  }
}
