// The page's copy of the session's spans, and the rows that they are drawn in. Times are milliseconds since the epoch.

const URGENCY = ["waiting", "bad", "busy"];
const FITTING_LANES = 6;
const TIMED = new Set(["model", "tool", "wait"]);

export const isTimed = (span) => TIMED.has(span.kind);
export const isFailure = (span) => span.kind === "error" || span.outcome === "failed";
/** A failed model request has an error event as well, and counts by that. */
const isError = (span) => isFailure(span) && span.kind !== "model";

export class Record {
  change = 0;
  isLive = false;
  errors = 0;
  lanes = [];
  #threads = new Map();
  #places = new Map();
  #detail = null;
  #skew = 0;

  /** On the server's clock, since the reader's may be wrong. */
  get now() {
    return Date.now() + this.#skew;
  }

  apply({ change, origin, now, isLive, errors, lanes, progress, cuts, spans }) {
    this.change = change;
    this.isLive = isLive;
    this.errors = errors;
    this.lanes = lanes ?? this.lanes;
    this.#skew = (origin + now) / 1000 - Date.now();
    if (!cuts) this.#threads.clear();
    const fresh = new Map(spans);
    for (const [thread, cut] of cuts ?? spans.map(([thread]) => [thread, -Infinity])) {
      const rows = fresh.get(thread) ?? [];
      // An event that was stamped anew has moved past the cut, and its old span lies before it.
      const moved = new Set(cuts && rows.map(([, eventId]) => eventId));
      const kept = (this.#threads.get(thread) ?? []).filter((span) => span.position < cut && !moved.has(span.eventId));
      this.#threads.set(thread, kept.concat(rows.map((row) => readSpan(row, origin))));
    }
    this.#fillLanes();
    for (const [key, doing, cost] of progress) Object.assign(this.byKey.get(key), { doing, cost });
  }

  /** Whether a change replaces only some of the spans that a merged one stands for. */
  splitsMerged({ cuts }) {
    const splits = (cut) => (span) => span.position < cut && span.merged?.lastPosition >= cut;
    return Boolean(cuts?.some(([thread, cut]) => this.#threads.get(thread)?.some(splits(cut))));
  }

  hasMergedBetween(from, to) {
    return this.lanes.some((lane) => lane.spans.some((span) => span.merged && span.end >= from && span.start <= to));
  }

  /** Between `from` and `to`, these spans are drawn in place of the merged ones. */
  showDetail(detail) {
    const read = ([thread, rows]) => [thread, rows.map((row) => readSpan(row, detail.origin))];
    this.#detail = detail && { ...detail, spans: detail.spans.map(read) };
    this.#fillLanes();
  }

  /** Runs the open spans of threads at work to now. Returns whether there are any. */
  advance() {
    const now = this.now;
    let isGrowing = false;
    for (const lane of this.lanes) {
      const runs = this.isLive && lane.atWork;
      for (const span of lane.open) {
        span.end = runs ? Math.max(span.start, now) : span.start;
        span.isRunning = runs;
        isGrowing ||= runs;
      }
      lane.totals = totalsOf(lane.spans);
    }
    return isGrowing;
  }

  /** Where the lanes do not all fit, a live session has those that wait, work or have failed first. */
  reorder() {
    const [coordinator, ...others] = this.lanes;
    const ordered = this.isLive && this.lanes.length > FITTING_LANES ? mostUrgentFirst(others) : others;
    this.#places = new Map([coordinator, ...ordered].map((lane, place) => [lane.key, place]));
  }

  /** A lane that is new since the last `reorder` goes last. */
  #place(lane) {
    return this.#places.get(lane.key) ?? this.#places.size;
  }

  /** A row for each lane. The lanes of a group share one, and have their own only while it is expanded. */
  rows(expanded) {
    const entries = Map.groupBy(this.lanes.toSorted((one, other) => this.#place(one) - this.#place(other)), (lane) => lane.group?.key ?? lane);
    return [...entries.values()].flatMap((lanes) => {
      const { group } = lanes[0];
      const own = lanes.map((lane) => ({ id: `lane:${lane.key}`, lane, lanes: [lane], spans: lane.drawn }));
      if (!group) return own;
      const spans = lanes.flatMap((lane) => lane.drawn).sort(byStart);
      const isExpanded = expanded.has(group.key);
      return [{ id: `group:${group.key}`, group, isExpanded, lanes, spans }, ...(isExpanded ? own : [])];
    });
  }

  /** Anything that no subagent owns is the coordinator's, which reports its status under an id of its own. */
  laneOf(threadId) {
    return this.byKey.get(threadId) ?? this.lanes[0];
  }

  #fillLanes() {
    this.byKey = new Map(this.lanes.map((lane) => [lane.key, lane]));
    const owned = Map.groupBy(this.#threads, ([thread]) => this.laneOf(thread));
    for (const lane of this.lanes) {
      const all = [].concat(...(owned.get(lane) ?? []).map(([, spans]) => spans)).sort(byStart);
      for (const span of all) span.lane = lane;
      lane.spans = all.filter(({ kind }) => kind !== "resume" && kind !== "rest");
      lane.shifts = shiftsOf(all);
      lane.open = lane.spans.concat(lane.shifts).filter((span) => span.isOpen);
      const drawn = this.#withDetail(lane, lane.spans.concat(lane.shifts));
      lane.drawn = drawn.filter(({ kind }) => kind !== "resume");
      lane.drawnShifts = drawn.filter(({ kind }) => kind === "resume");
    }
  }

  #withDetail(lane, spans) {
    if (!this.#detail) return spans;
    const { from, to } = this.#detail;
    const merged = spans.filter((span) => span.merged);
    const outside = merged.flatMap((span) => [
      ...(span.start < from ? [{ ...span, end: Math.min(span.end, from) }] : []),
      ...(span.end > to ? [{ ...span, start: Math.max(span.start, to) }] : []),
    ]);
    const nearby = merged.filter((span) => span.end >= from && span.start <= to);
    // Only what a merged span stands for is taken from the detail. The others are here already, and are kept current.
    const overlaps = (span) => (other) =>
      other.kind === span.kind && other.outcome === span.outcome && other.start <= span.end && span.start <= other.end;
    const own = this.#detail.spans.filter(([thread]) => this.laneOf(thread) === lane).flatMap(([, found]) => found);
    const inside = own.filter((span) => nearby.some(overlaps(span))).map((span) => ({ ...span, lane }));
    return [...spans.filter((span) => !span.merged), ...outside, ...inside].sort(byStart);
  }
}

const byStart = (one, other) => one.start - other.start;

function readSpan([position, eventId, kind, delay, length, subject, outcome, several], origin) {
  const start = (origin + position + delay) / 1000;
  const [end, isOpen] = [start + length / 1000, length === null];
  const merged = several && { count: several[0], busy: several[1] / 1000, lastPosition: several[2], countedElsewhere: several[3] / 1000, share: several[1] / (length || 1) };
  return { position, eventId, kind, start, end, subject, outcome, merged, isOpen, isRunning: false, lane: null };
}

/** When a thread was running, which is all that is known of one whose own log is missing. */
function shiftsOf(spans) {
  const shifts = [];
  for (const span of spans) {
    const { kind, start, end } = span;
    const last = shifts.at(-1);
    if (kind === "resume" && !last?.isOpen) shifts.push({ ...span, isOpen: end === start });
    if (kind === "rest" && last?.isOpen) Object.assign(last, { end: start, isOpen: false });
  }
  return shifts;
}

/** Calls that overlap in one thread count once: three approvals that wait together for a minute cost a minute. */
function totalsOf(spans) {
  const totals = { model: 0, tool: 0, wait: 0, errors: 0 };
  const reached = { model: 0, tool: 0, wait: 0 };
  for (const span of spans) {
    if (isError(span)) totals.errors += span.merged?.count ?? 1;
    if (span.merged && isTimed(span)) totals[span.kind] += span.merged.busy - span.merged.countedElsewhere;
    if (span.merged || !isTimed(span) || span.end <= reached[span.kind]) continue;
    totals[span.kind] += span.end - Math.max(span.start, reached[span.kind]);
    reached[span.kind] = span.end;
  }
  return totals;
}

export function sumOf(lanes) {
  const sum = (name) => [name, lanes.reduce((total, lane) => total + lane.totals[name], 0)];
  return Object.fromEntries(["model", "tool", "wait", "errors"].map(sum));
}

export function mostUrgentFirst(lanes) {
  const rank = (lane) => (lane.atWork ? 0 : 2) + (lane.tone === "waiting" || lane.tone === "bad" ? 0 : 1);
  return lanes.toSorted((one, other) => rank(one) - rank(other));
}

/** The lane whose state a group shows. */
export function mostUrgent(lanes) {
  return URGENCY.map((tone) => lanes.find((lane) => lane.tone === tone)).find(Boolean) ?? lanes.at(-1);
}
