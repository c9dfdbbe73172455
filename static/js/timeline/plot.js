// Draws the lanes and the axis. Only the rows in view are drawn, and the coordinator's stays on top.

import { isFailure, isTimed } from "./record.js";
import { calendar, clock, duration, fineClock } from "./words.js";

const COLOURS = ["model", "tool", "failure", "amber-fill", "surface", "hover", "line", "muted", "text"];
const HEIGHTS = { model: 12, tool: 7, wait: 14 };
const NARROWEST = 2;
const REACH = 5;
const ARROW_SPACING = 7;
const FLAG_SPACING = 10;
const MANY_ARROWS = 40;
const TICK_SPACING = 110;
const DAY_MS = 86_400_000;

const isArrow = ({ kind }) => kind === "sent" || kind === "received";
const isBad = (span) => isFailure(span) || span.outcome === "denied";

export class Plot {
  rows = [];
  #arrows = [];

  constructor(root, record, scale) {
    Object.assign(this, { root, record, scale });
    this.canvas = root.querySelector(".timeline-plot");
    this.axis = root.querySelector(".timeline-axis");
    this.scroller = root.querySelector(".timeline-lanes");
    this.readStyle();
  }

  /** A canvas cannot take `light-dark()`, so an element resolves each colour first. */
  readStyle() {
    const style = getComputedStyle(this.axis);
    const resolve = (name) => {
      this.axis.style.color = `var(--${name})`;
      return [name, style.color];
    };
    this.colours = Object.fromEntries(COLOURS.map(resolve));
    this.font = `11px ${style.fontFamily}`;
    this.rowHeight = parseFloat(style.getPropertyValue("--row"));
    this.scale.width = this.canvas.clientWidth;
    this.axis.style.width = `${this.scale.width}px`; // The lanes may have a scrollbar.
  }

  /** The last row that holds the lane: its own, unless its group is collapsed. */
  rowOf(lane) {
    return this.rows.findLastIndex((row) => row.lanes.includes(lane));
  }

  middle(index) {
    return (index + 0.5) * this.rowHeight - (index ? this.scroller.scrollTop : 0);
  }

  draw(marked) {
    const pen = this.#clear(this.canvas);
    const [height, scrolled] = [this.canvas.clientHeight, this.scroller.scrollTop];
    const first = Math.max(1, Math.floor(scrolled / this.rowHeight));
    const last = Math.min(this.rows.length, Math.ceil((scrolled + height) / this.rowHeight));
    for (let index = first; index < last; index++) this.#drawRow(pen, index);
    if (this.rows.length) this.#drawRow(pen, 0);
    this.#drawGaps(pen, height);
    this.#drawArrows(pen);
    for (const span of marked) if (span) this.#drawMark(pen, span);
    this.#drawAxis(this.#clear(this.axis));
  }

  /** The nearest span within reach. Of several, a failure wins, then the shortest. */
  spanAt(x, y) {
    const index = y < this.rowHeight ? 0 : Math.floor((y + this.scroller.scrollTop) / this.rowHeight);
    const [from, to] = [this.scale.time(x - REACH), this.scale.time(x + REACH)];
    const near = (this.rows[index]?.spans ?? []).filter((span) => span.end >= from && span.start <= to);
    const cost = (span) => {
      const [left, right] = this.#extent(span);
      return Math.max(0, left - x, x - right) + (right - left) / this.scale.width - (isBad(span) ? REACH : 0);
    };
    const crossing = (arrow) => Math.abs(arrow.x - x) < REACH && (y - arrow.from) * (y - arrow.to) <= 0;
    return near.sort((one, other) => cost(one) - cost(other))[0] ?? this.#arrows.find(crossing)?.span;
  }

  #extent(span) {
    const left = this.scale.x(span.start);
    return [Math.max(left, -REACH), Math.min(Math.max(this.scale.x(span.end), left + NARROWEST), this.scale.width + REACH)];
  }

  #clear(canvas) {
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = this.font;
    pen.textBaseline = "middle";
    return pen;
  }

  #drawRow(pen, index) {
    const { colours, scale, rowHeight } = this;
    const [row, y] = [this.rows[index], this.middle(index)];
    const [from, to] = [scale.time(0), scale.time(scale.width)];
    const inView = (span) => span.end >= from && span.start <= to;
    const spans = row.spans.filter(inView);
    pen.fillStyle = row.lane?.isCurrent ? colours.hover : colours.surface;
    pen.fillRect(0, y - rowHeight / 2, scale.width, rowHeight);
    pen.fillStyle = colours.line;
    pen.fillRect(0, y - rowHeight / 2, scale.width, 1);

    const bars = (chosen, colour, height, offset = 0) => {
      pen.fillStyle = colour;
      let reached = -Infinity;
      for (const span of chosen) {
        const [left, right] = this.#extent(span);
        if (right < reached + 1) continue;
        reached = right;
        const width = right - left;
        // A merged span is as pale as it is empty.
        pen.globalAlpha = span.merged && width > 4 ? 0.3 + 0.7 * span.merged.share : 1;
        pen.fillRect(left, Math.round(y + offset - height / 2), width > 4 ? width - 1 : width, height);
      }
      pen.globalAlpha = 1;
    };
    const of = (kind) => spans.filter((span) => span.kind === kind);
    bars(row.lane?.drawnShifts.filter(inView) ?? [], colours.line, 4);
    bars(of("model"), colours.model, HEIGHTS.model);
    // Where calls crowd, they get a strip of their own, or they would hide the model's time.
    const isCrowded = Boolean(row.group) || spans.length > scale.width / 4 || spans.some((span) => span.merged);
    bars(of("tool"), colours.tool, isCrowded ? 4 : HEIGHTS.tool, isCrowded ? 5 : 0);
    bars(of("wait"), colours["amber-fill"], HEIGHTS.wait);
    bars(of("message"), colours.muted, 3, 9);
    bars(of("prompt"), colours.text, 16);
    if (row.lane) bars(spans.filter((span) => isTimed(span) && isFailure(span)), colours.failure, HEIGHTS.tool);

    // A shape as well as a colour, and one that no zoom makes too small to see.
    pen.fillStyle = colours.failure;
    const flags = new Map(spans.filter(isBad).map(({ end }) => [Math.round(scale.x(end) / FLAG_SPACING), scale.x(end)]));
    for (const x of flags.values()) triangle(pen, x, y - 4, 7);

    pen.fillStyle = "#3b2400"; // Amber is light in both themes.
    for (const span of row.lane ? of("wait") : []) {
      const [left, right] = this.#extent(span);
      const words = duration(span.merged?.busy ?? span.end - span.start);
      if (pen.measureText(words).width + 10 > right - left) continue;
      pen.save();
      pen.fillStyle = colours["amber-fill"]; // Calls that wait together lie on top of each other.
      pen.fillRect(left, y - HEIGHTS.wait / 2, right - left - 1, HEIGHTS.wait);
      pen.restore();
      pen.fillText(words, Math.max(left, 0) + 5, y + 0.5);
    }
  }

  #gapsInView() {
    const placed = this.scale.gaps.map((gap) => [...this.#extent(gap), gap.end - gap.start]);
    return placed.filter(([left, right]) => right > 0 && left < this.scale.width);
  }

  #drawGaps(pen, height) {
    pen.fillStyle = this.colours.muted;
    pen.globalAlpha = 0.1;
    for (const [left, right] of this.#gapsInView()) pen.fillRect(left, 0, right - left, height);
    pen.globalAlpha = 1;
  }

  #drawArrows(pen) {
    const places = new Map(this.rows.flatMap((row, index) => row.lanes.map((lane) => [lane, index])));
    const [top, bottom] = [this.rowHeight, this.canvas.clientHeight];
    const reached = new Map();
    this.#arrows = [];
    for (const span of this.rows[0]?.spans.filter(isArrow) ?? []) {
      const [x, index] = [this.scale.x(span.start), places.get(this.record.laneOf(span.subject))];
      const [y, path] = [this.middle(index), `${span.kind} ${index}`];
      const isOutOfSight = x < 0 || x > this.scale.width || y < top || y > bottom;
      if (isOutOfSight || x < reached.get(path)) continue;
      reached.set(path, x + ARROW_SPACING);
      const ends = [this.middle(0) + 4, y - 4];
      const [from, to] = span.kind === "sent" ? ends : ends.reverse();
      this.#arrows.push({ span, x: Math.round(x) + 0.5, from, to });
    }
    pen.fillStyle = pen.strokeStyle = this.colours.muted;
    pen.globalAlpha = Math.max(0.12, Math.min(0.85, MANY_ARROWS / this.#arrows.length / 2));
    for (const { span, x, from, to } of this.#arrows) {
      pen.setLineDash(span.kind === "sent" ? [] : [3, 2]);
      pen.beginPath();
      pen.moveTo(x, from);
      pen.lineTo(x, to);
      pen.stroke();
      triangle(pen, x, to, 5 * Math.sign(to - from));
    }
    pen.setLineDash([]);
    pen.globalAlpha = 1;
  }

  #drawMark(pen, span) {
    const index = this.rowOf(span.lane);
    const [y, [left, right]] = [this.middle(index), this.#extent(span)];
    if (right < left || (index && y < this.rowHeight)) return;
    pen.strokeStyle = this.colours.text;
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.roundRect(left - 2, y - 9, right - left + 4, 18, 3);
    pen.stroke();
  }

  #drawAxis(pen) {
    const { scale, colours } = this;
    if (scale.isEmpty) return;
    const taken = [];
    const write = (words, wanted) => {
      const width = pen.measureText(words).width;
      const left = Math.max(0, Math.min(wanted(width), scale.width - width));
      const isFree = taken.every(([from, to]) => left > to + 10 || left + width < from - 10);
      if (isFree) {
        taken.push([left, left + width]);
        pen.fillText(words, left, 11);
      }
      return isFree;
    };
    const gaps = this.#gapsInView().sort((one, other) => other[2] - one[2]);
    for (const [left, right, length] of gaps) {
      pen.fillStyle = colours.muted;
      for (let x = left; x < right; x += 4) pen.fillRect(x, 21, 2, 2);
      pen.fillStyle = colours.text;
      if (taken.length < scale.width / TICK_SPACING / 2) write(`⋯ ${duration(length)}`, (width) => (left + right - width) / 2);
    }
    const shown = scale.time(scale.width) - scale.time(0);
    const isFine = shown / (scale.width / TICK_SPACING) < 1000;
    const format = shown > DAY_MS ? calendar : isFine ? fineClock : clock;
    pen.fillStyle = colours.muted;
    for (let x = 8; x < scale.width - TICK_SPACING / 2; x += TICK_SPACING) {
      const isInGap = gaps.some(([left, right]) => x > left && x < right && right - left > REACH);
      if (!isInGap && write(format.format(scale.time(x)), () => x)) pen.fillRect(x, 19, 1, 5);
    }
  }
}

/** Its tip is at the point, and it points down if its height is positive. */
function triangle(pen, x, y, height) {
  pen.beginPath();
  pen.moveTo(x, y);
  pen.lineTo(x - height * 0.6, y - height);
  pen.lineTo(x + height * 0.6, y - height);
  pen.fill();
}
