// The timeline on the session page. It talks to the rest of the page only through events on the document.

import { isInView, steadily } from "../steady.js";
import { followView } from "./detail.js";
import { follow } from "./feed.js";
import { listenForGestures } from "./gestures.js";
import { showCounts, showLabels, write } from "./labels.js";
import { Plot } from "./plot.js";
import { Record, sumOf } from "./record.js";
import { Scale } from "./scale.js";
import { describe, duration } from "./words.js";

const TICK_MS = 1000;

const root = document.getElementById("timeline");
const [tip, note, reading] = [".timeline-tip", ".timeline-note", "[data-reading]"].map((part) => root.querySelector(part));
const [record, scale] = [new Record(), new Scale()];
const plot = new Plot(root, record, scale);
const expanded = new Set();
const loadDetail = followView(root.dataset.source, record, scale, rebuild);

let pointer = null;
/** Names a span, which is replaced by another object whenever its lane is sent again. */
let selection = null;
let cursorRow = 0;
let isGrowing = false;
let roomForWork = 0;
let frame = 0;

function rebuild() {
  const isFirst = root.ariaBusy === "true";
  const { thread } = root.dataset;
  for (const lane of record.lanes) lane.isCurrent = Boolean(thread) && lane.threadId === thread;
  const current = record.lanes.find((lane) => lane.isCurrent);
  if (isFirst && current?.group) expanded.add(current.group.key);
  // Lanes keep their places while someone points at them or moves through them by keyboard.
  if (isFirst || !plot.scroller.matches(":hover, :has(:focus-visible)")) record.reorder();
  plot.rows = record.rows(expanded);
  if (record.isLive) root.classList.add("live");
  showCounts(root, record.lanes);
  advance();
  write(note, scale.isEmpty ? "Activity appears here as it happens." : "");
  if (isFirst && current) scrollToRow(plot.rowOf(current));
  root.ariaBusy = "false";
}

function advance() {
  isGrowing = record.advance();
  scale.fit(record.lanes);
  showLabels(root, plot.rows);
  for (const [name, total] of Object.entries(sumOf(record.lanes))) {
    write(root.querySelector(`[data-total=${name}]`), name === "errors" ? record.errors.toLocaleString("en") : duration(total));
  }
  makeRoom();
  redraw();
}

/** Grows with the lanes up to the stylesheet's bound, but never while there is a decision in view to be moved. */
function makeRoom() {
  const atWork = plot.rows.filter((row, index) => !index || row.lanes.some((lane) => lane.atWork)).length;
  if (plot.rows.length <= Number(root.dataset.rows) && atWork <= roomForWork) return;
  if ([...document.querySelectorAll(".answer button")].some(isInView)) return;
  steadily(() => {
    root.dataset.rows = Math.max(plot.rows.length, Number(root.dataset.rows));
    root.style.setProperty("--at-work", (roomForWork = Math.max(atWork, roomForWork)));
  });
}

function redraw() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    const [pointed, chosen] = [pointer && plot.spanAt(pointer.x, pointer.y), selected()];
    plot.draw([pointed, chosen]);
    loadDetail();
    plot.canvas.style.cursor = pointed ? "pointer" : scale.isZoomed ? "grab" : "";
    showTip(pointed ?? (plot.canvas.matches(":focus-visible") && chosen));
  });
}

function showTip(span) {
  tip.hidden = !span;
  if (!span) return;
  describe(span, record).forEach((words, index) => write(tip.children[index], words));
  const { x, y } = pointer ?? { x: Math.max(0, scale.x(span.start)), y: plot.middle(cursorRow) };
  const { left, top } = plot.canvas.getBoundingClientRect();
  tip.style.left = `${Math.max(0, Math.min(left + x + 12, root.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${top + y + 16}px`;
}

function selected() {
  if (!selection) return undefined;
  const { eventId, kind } = selection;
  const matches = (span) => span.eventId === eventId && (!kind || span.kind === kind);
  return record.lanes.find((lane) => lane.drawn.some(matches))?.drawn.find(matches);
}

function select(span, row = plot.rowOf(span.lane)) {
  selection = { eventId: span.eventId, kind: span.kind };
  scale.reveal(span);
  scrollToRow(row);
  redraw();
}

function scrollToRow(index) {
  const { scroller, rowHeight } = plot;
  cursorRow = index;
  if (!index) return;
  const [least, most] = [(index + 1) * rowHeight - scroller.clientHeight, (index - 1) * rowHeight];
  scroller.scrollTop = Math.max(least, Math.min(most, scroller.scrollTop));
}

function jump(span) {
  if (!span) return;
  select(span);
  document.dispatchEvent(new CustomEvent("threadboard:jump", { detail: { eventId: span.eventId } }));
}

function zoom(factor, x) {
  const chosen = selected();
  const around = chosen && scale.x(chosen.start);
  scale.zoom(factor, x ?? (around >= 0 && around <= scale.width ? around : undefined));
  redraw();
}

/** Moves the keyboard's cursor to a row, and to the span that `choose` picks there. */
function step(rows, choose) {
  const index = Math.max(0, Math.min(plot.rows.length - 1, cursorRow + rows));
  const row = plot.rows[index];
  if (!row) return;
  const chosen = selected();
  const span = choose(row.spans, row.spans.indexOf(chosen), chosen?.start ?? 0);
  if (span) select(span, index);
  else scrollToRow(index);
  if (!row.spans.length) selection = null;
  if (span || rows) write(reading, span ? describe(span, record).join(", ") : `${(row.lane ?? row.group).name}: no activity`);
  redraw();
}

const nearInTime = (spans, _, time) => spans.find((span) => span.end >= time) ?? spans.at(-1);
const KEYS = {
  ArrowRight: () => step(0, (spans, index) => spans[index + 1]),
  ArrowLeft: () => step(0, (spans, index) => spans[Math.max(0, index - 1)]),
  ArrowDown: () => step(1, nearInTime),
  ArrowUp: () => step(-1, nearInTime),
  Home: () => step(0, (spans) => spans[0]),
  End: () => step(0, (spans) => spans.at(-1)),
  Enter: () => jump(selected()),
  Escape: () => (selection = null),
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  0: () => zoom(0),
};

plot.canvas.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  pointer = null;
  KEYS[event.key]();
  redraw();
});
plot.canvas.addEventListener("blur", redraw);
plot.scroller.addEventListener("scroll", redraw);
plot.scroller.addEventListener("mouseleave", () => record.lanes.length && setTimeout(rebuild));

listenForGestures(plot.canvas, {
  zoom,
  pick: ({ x, y }) => jump(plot.spanAt(x, y)),
  pan(pixels) {
    pointer = null;
    scale.pan(pixels);
    redraw();
  },
  point(place) {
    pointer = place;
    redraw();
  },
});

root.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const { zoom: factor, group } = button.dataset;
  if (factor) return zoom(Number(factor));
  if (!group) return steadily(() => (button.ariaPressed = button.ariaPressed !== "true"));
  if (!expanded.delete(group)) expanded.add(group);
  rebuild();
});

document.addEventListener("threadboard:select", ({ detail }) => {
  if (detail.eventId === selection?.eventId) return;
  selection = { eventId: detail.eventId };
  const span = selected();
  if (span) select(span);
  else redraw();
});

function restyle() {
  plot.readStyle();
  redraw();
}
new ResizeObserver(restyle).observe(plot.canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle);

setInterval(() => isGrowing && !document.hidden && advance(), TICK_MS);
follow(root.dataset.source, record, {
  changed: rebuild,
  failed: () => write(note, "The timeline is out of date. Trying again…"),
});
