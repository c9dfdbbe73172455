// Maps time to the screen. A long stretch in which nothing starts or ends, in any lane, is squeezed.

const LONG_GAP_MS = 30_000;
const LONG_MODEL_GAP_MS = 300_000;
const SHARE_OF_ONE_GAP = 0.12;
const SHARE_OF_ALL_GAPS = 0.4;
const CLOSEST_VIEW_MS = 20;
const MARGIN = 8;

export class Scale {
  width = 1;
  gaps = [];
  #first = 0;
  #length = 1;
  /** Null shows everything. Held as times, so that a session that grows does not move it. */
  #view = null;
  #left = 0;
  #shown = 1;

  fit(lanes) {
    const [edges, requests, merged] = [[], [], []];
    for (const lane of lanes) {
      for (const span of lane.spans) {
        edges.push(span.start, span.end);
        if (span.merged) merged.push(span);
        else if (span.kind === "model" && span.end - span.start > LONG_GAP_MS) requests.push(span);
      }
      for (const shift of lane.shifts) edges.push(shift.start, shift.end);
    }
    const times = Float64Array.from(edges).sort();
    this.isEmpty = !times.length;
    this.#first = times[0] ?? 0;
    this.gaps = [];
    for (let index = 1; index < times.length; index++) {
      const start = times[index - 1];
      const end = times[index];
      if (end - start <= LONG_GAP_MS) continue;
      const covers = (span) => span.start <= start && span.end >= end;
      if (merged.some(covers)) continue;
      const isThinking = requests.some(covers);
      if (!isThinking || end - start > LONG_MODEL_GAP_MS) this.gaps.push({ start, end });
    }
    const busy = this.gaps.reduce((rest, gap) => rest - (gap.end - gap.start), (times.at(-1) ?? 0) - this.#first);
    const share = Math.min(SHARE_OF_ONE_GAP, SHARE_OF_ALL_GAPS / this.gaps.length);
    const size = Math.min(LONG_GAP_MS, Math.max(busy, 1) * share);
    let removed = 0;
    for (const gap of this.gaps) {
      gap.from = gap.start - this.#first - removed;
      gap.to = gap.from + size;
      removed += gap.end - gap.start - size;
    }
    this.#length = Math.max(busy + size * this.gaps.length, 1);

    const view = this.#view;
    if (!view) this.#show(0, this.#length);
    else if (view.followsEnd) this.#show(this.#length - this.#shown, this.#shown);
    else this.#show(this.#squeeze(view.start), this.#squeeze(view.end) - this.#squeeze(view.start));
  }

  get isZoomed() {
    return Boolean(this.#view);
  }

  x(time) {
    return MARGIN + (this.#squeeze(time) - this.#left) * this.#pixelsPerUnit;
  }

  time(x) {
    return this.#stretch(this.#left + (x - MARGIN) / this.#pixelsPerUnit);
  }

  /** A factor of 0 shows everything. */
  zoom(factor, x = this.width / 2) {
    const shown = Math.min(this.#length, Math.max(CLOSEST_VIEW_MS, this.#shown / factor));
    this.#show(this.#left + ((x - MARGIN) / this.#pixelsPerUnit) * (1 - shown / this.#shown), shown);
  }

  pan(pixels) {
    this.#show(this.#left - pixels / this.#pixelsPerUnit, this.#shown);
  }

  reveal({ start, end }) {
    if (this.x(end) < MARGIN || this.x(start) > this.width - MARGIN) this.pan(this.width / 2 - this.x(start));
  }

  get #pixelsPerUnit() {
    return Math.max(1, this.width - 2 * MARGIN) / this.#shown;
  }

  #show(left, shown) {
    this.#shown = Math.min(shown, this.#length);
    const furthest = this.#length - this.#shown;
    this.#left = Math.max(0, Math.min(left, furthest));
    const [start, end] = [this.#stretch(this.#left), this.#stretch(this.#left + this.#shown)];
    this.#view = furthest ? { start, end, followsEnd: left >= furthest } : null;
  }

  #squeeze(time) {
    const gap = this.#lastGap("start", time);
    if (!gap) return time - this.#first;
    if (time >= gap.end) return gap.to + (time - gap.end);
    return gap.from + ((time - gap.start) / (gap.end - gap.start)) * (gap.to - gap.from);
  }

  #stretch(place) {
    const gap = this.#lastGap("from", place);
    if (!gap) return place + this.#first;
    if (place >= gap.to) return gap.end + (place - gap.to);
    return gap.start + ((place - gap.from) / (gap.to - gap.from)) * (gap.end - gap.start);
  }

  #lastGap(field, limit) {
    let low = 0;
    let high = this.gaps.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.gaps[middle][field] <= limit) low = middle + 1;
      else high = middle;
    }
    return this.gaps[low - 1];
  }
}
