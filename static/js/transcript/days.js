// Writes the date above each row at which the reader's day changes.

import { formatter } from "../times.js";
import "./folds.js"; // Which rows are folded must be settled first.
import { earlier, trace } from "./window.js";

const fullDate = formatter({ dateStyle: "full" });

function markDays() {
  // With earlier rows not loaded, the header's date may not be the first row's.
  let previous = earlier.hidden ? null : new Date().toDateString();
  for (const row of trace.children) {
    const time = !row.hasAttribute("data-own-folded") && row.querySelector(":scope > .row-time time");
    const moment = time && new Date(time.dateTime);
    const isNewDay = moment && previous && moment.toDateString() !== previous;
    const mark = row.querySelector(":scope > .day");
    if (isNewDay) (mark ?? addMark(row)).textContent = fullDate.format(moment);
    else mark?.remove();
    if (moment) previous = moment.toDateString();
  }
}

function addMark(row) {
  const mark = Object.assign(document.createElement("p"), { className: "day" });
  mark.toggleAttribute("data-own", true);
  row.prepend(mark);
  return mark;
}

markDays();
trace.addEventListener("folded", markDays);
document.addEventListener("threadboard:swapped", markDays);
