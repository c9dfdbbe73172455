// The rows that the page holds: a bounded stretch of the transcript, which moves as the reader scrolls.

import { applyPatches } from "../patches.js";
import { isInView, steadily } from "../steady.js";
import { toast } from "../toast.js";

const MAX_ROWS = 400;
const LOOK_AHEAD_PX = 600;
const RETRY_MS = 3000;

export const trace = document.getElementById("trace");
export const edge = (side) => document.getElementById(side);

const SIDES = {
  earlier: { bound: "floor", parameter: "before", outermost: () => trace.firstElementChild },
  later: { bound: "ceiling", parameter: "after", outermost: () => trace.lastElementChild },
};

const typed = new Map();
let loading = null;
let owedDrawing = null;
let failedAt = -Infinity;

// The page's address with its filter and find text, and then the given parameters.
export function addressWith(parameters) {
  const held = [...new URLSearchParams(location.search)].filter(([name]) => ["show", "find"].includes(name));
  const query = Object.entries({ ...Object.fromEntries(held), ...parameters }).filter(([, value]) => value !== null);
  return `${location.pathname}?${new URLSearchParams(query)}`;
}

export async function ask(address, signal) {
  const response = await fetch(address, { headers: { "HX-Request": "true" }, signal });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

// Gives the reply to `use`, and returns whether that came about. A newer load replaces an older one.
export async function load(address, use) {
  loading?.abort();
  const mine = (loading = new AbortController());
  // A row may change after the server has drawn it and before it is here.
  const meanwhile = [];
  const record = ({ detail }) => meanwhile.push(...detail.patches.filter(({ id }) => id.startsWith("row-")));
  document.addEventListener("patching", record);
  const reply = await ask(address, mine.signal).catch(() => null);
  document.removeEventListener("patching", record);
  if (mine.signal.aborted) return false;

  if (reply) {
    trace.toggleAttribute("data-own-paging", true);
    use(reply, meanwhile);
    trace.removeAttribute("data-own-paging");
  } else {
    failedAt = performance.now();
    toast("Those events could not be loaded. Check the connection and try again.");
  }
  loading = null;
  trim();
  setTimeout(lookAhead, reply ? 0 : RETRY_MS);
  return Boolean(reply);
}

// Rows that stay are changed in place, so what is open or focused in them stays too.
export function replaceRows(patches) {
  const kept = new Set(patches.map(({ id }) => id));
  steadily(() => [...trace.children].filter(({ id }) => !kept.has(id)).forEach(drop));
  applyPatches(patches);
}

// For when the rows held may be stale. `place` says where to draw, at the time of drawing.
export function drawAfresh(place = readersPlace) {
  owedDrawing = place;
  lookAhead();
}

export function readersPlace() {
  const rows = [...trace.children];
  const inView = rows.filter(isInView);
  const row = inView[inView.length >> 1] ?? rows[0];
  return { eventId: row?.dataset.eventId ?? "" };
}

export function trim() {
  if (loading || trace.childElementCount <= MAX_ROWS) return;
  steadily(() => {
    const rows = [...trace.children];
    const reached = rows.findIndex((row) => row.getBoundingClientRect().bottom > innerHeight / 2);
    const middle = reached < 0 ? rows.length : reached;
    const start = Math.max(0, Math.min(middle - MAX_ROWS / 2, rows.length - MAX_ROWS));
    cut("earlier", rows.slice(0, start));
    cut("later", rows.slice(start + MAX_ROWS));
  });
}

export function startPaging() {
  addEventListener("scroll", lookAhead, { passive: true });
  trace.parentElement.addEventListener("click", (event) => {
    const side = event.target.closest(".edge > :first-child")?.parentElement.id;
    if (!side) return;
    event.preventDefault();
    if (!loading) turnPage(side);
  });
  document.addEventListener("patched", ({ detail: { added } }) => added.forEach(restoreTyping));
  lookAhead();
}

function lookAhead() {
  if (loading || performance.now() - failedAt < RETRY_MS) return;
  if (owedDrawing) return payDrawing();
  const isNear = (side) => {
    const { top, bottom, height } = edge(side).getBoundingClientRect();
    return height > 0 && top < innerHeight + LOOK_AHEAD_PX && bottom > -LOOK_AHEAD_PX;
  };
  const side = Object.keys(SIDES).find(isNear);
  if (side) turnPage(side);
}

async function payDrawing() {
  const place = owedDrawing;
  owedDrawing = null;
  const { eventId, then } = place();
  const cards = trace.querySelector(".card") && "";
  const isDrawn = await load(addressWith({ afresh: eventId, cards }), ({ patches }, meanwhile) => {
    replaceRows(patches);
    applyPatches(meanwhile);
    then?.();
  });
  if (!isDrawn) owedDrawing ??= readersPlace;
}

function turnPage(side) {
  load(edge(side).firstElementChild.href, ({ patches }, meanwhile) => applyPatches([...patches, ...meanwhile]));
}

function cut(side, rows) {
  if (!rows.length) return;
  rows.forEach(drop);
  const { bound, parameter, outermost } = SIDES[side];
  const { order } = outermost().dataset;
  edge(side).hidden = false;
  edge(side).dataset[bound] = order;
  edge(side).firstElementChild.href = addressWith({ [parameter]: order });
}

const fieldsOf = (row) => [...row.querySelectorAll("textarea, input[type=text]")];

function drop(row) {
  const values = fieldsOf(row).map(({ value }) => value);
  if (values.some(Boolean)) typed.set(row.id, values);
  row.remove();
}

function restoreTyping(row) {
  const values = typed.get(row.id);
  if (typed.delete(row.id)) fieldsOf(row).forEach((field, index) => (field.value = values[index] ?? ""));
}
