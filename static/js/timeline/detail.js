// A long session comes with its spans merged. Zooming in fetches those in view one by one.

const PAUSE_MS = 150;
const MARGIN = 0.25;

/** Returns a function to call whenever the view may have moved. */
export function followView(source, record, scale, changed) {
  let timer = 0;
  let asked = null;

  async function load() {
    const [from, to] = [scale.time(0), scale.time(scale.width)];
    const isCovered = asked && asked.from <= from && to <= asked.to;
    if (isCovered && (asked.isExact || to - from > (asked.to - asked.from) / 2)) return;
    if (!scale.isZoomed || !record.hasMergedBetween(from, to)) return;
    const margin = (to - from) * MARGIN;
    const range = (asked = { from: Math.floor(from - margin), to: Math.ceil(to + margin) });
    const answer = await fetch(`${source}detail/?from=${range.from * 1000}&to=${range.to * 1000}`)
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    if (range !== asked) return;
    if (!answer) return (asked = null);
    range.isExact = answer.spans?.every(([, rows]) => rows.every((row) => !row[7]));
    record.showDetail(answer.spans && { ...range, ...answer });
    changed();
  }

  return () => {
    timer ||= setTimeout(() => {
      timer = 0;
      load();
    }, PAUSE_MS);
  };
}
