// Fetches the timeline, then what changed in it: one request at a time, and none while the tab is hidden.

import { cursor } from "../socket.js";

const PAUSE_MS = 500;
const RETRY_MS = 3000;

export function follow(source, record, { changed, failed }) {
  let isBehind = true;
  let isBusy = false;
  let needsAll = false;

  async function catchUp() {
    if (isBusy || !isBehind || (document.hidden && record.change)) return;
    [isBusy, isBehind] = [true, false];
    const answer = await fetch(`${source}?${needsAll ? "afresh" : `after=${record.change}`}`)
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    isBehind ||= !answer;
    setTimeout(resume, answer ? PAUSE_MS : RETRY_MS);
    if (!answer) return failed();
    needsAll = record.splitsMerged(answer);
    isBehind ||= needsAll || answer.isBehind;
    if (needsAll) return;
    record.apply(answer);
    changed();
  }

  function resume() {
    isBusy = false;
    catchUp();
  }

  document.addEventListener("threadboard:afterUpdate", () => {
    isBehind ||= cursor() > record.change;
    catchUp();
  });
  document.addEventListener("visibilitychange", catchUp);
  catchUp();
}
