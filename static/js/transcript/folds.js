// Folds a thread's identical failures into the first of them. The server gives such rows an equal `data-repeat`.

import { steadily } from "../steady.js";
import { markDays } from "./days.js";
import { earlier, later, trace } from "./window.js";

const MIN_REPEATS = 3;
// Folded rows take no room, so the edges stay in view. Past this many, more rows load only on request.
const MAX_FOLDED_WHILE_LOADING = 200;

const unfolded = new Set(); // Row ids. A run with one of them is shown whole.
let runs = [];

// A run outlasts other threads' rows and the agent's remarks. Any other call, or a person's message, ends it.
function findRuns() {
  const [found, current] = [[], new Map()];
  for (const row of trace.children) {
    const { threadId, repeat } = row.dataset;
    const run = current.get(threadId);
    if (repeat && run?.rows[0].dataset.repeat === repeat) run.rows.push(row);
    else if (repeat || row.matches(".tool-call, .from-person, .delegation")) {
      if (run) run.mayGoOn = false;
      found.push({ rows: [row], mayBeginEarlier: !run && !earlier.hidden, mayGoOn: !later.hidden });
      current.set(threadId, found.at(-1));
    }
  }
  return found.filter(({ rows }) => rows.length >= MIN_REPEATS);
}

function fold() {
  runs = findRuns();
  const folded = new Set();
  for (const button of trace.querySelectorAll(".repeats")) button.textContent = "";
  for (const { rows, mayBeginEarlier, mayGoOn } of runs) {
    const isOpen = rows.some(({ id }) => unfolded.has(id));
    if (!isOpen) rows.slice(1).forEach((row) => folded.add(row));
    const button = rows[0].querySelector(".repeats");
    const times = `${mayBeginEarlier || mayGoOn ? "at least " : ""}${rows.length} times`;
    button.textContent = `The same failure ${times} · ${isOpen ? "Fold" : "Show all"}`;
    button.ariaExpanded = isOpen;
  }
  for (const row of trace.children) row.toggleAttribute("data-own-folded", folded.has(row));
  trace.parentElement.classList.toggle("loads-on-request", folded.size > MAX_FOLDED_WHILE_LOADING);
  markDays();
}

const runOf = (row) => runs.find(({ rows }) => rows.includes(row));

function setOpen({ rows }, isOpen) {
  for (const { id } of rows) unfolded[isOpen ? "add" : "delete"](id);
  fold();
}

export const unfold = (row) => row.hasAttribute("data-own-folded") && setOpen(runOf(row), true);

trace.addEventListener("click", ({ target }) => {
  if (target.matches(".repeats")) steadily(() => setOpen(runOf(target.closest(".row")), target.ariaExpanded !== "true"));
});

fold();
document.addEventListener("threadboard:swapped", fold);
