// Writes the date above each row at which the reader's day changes.

import { formatter } from "../times.js";
import { earlier, trace } from "./window.js";

const fullDate = formatter({ dateStyle: "full" });

export function markDays() {
  // With earlier rows not loaded, the header's date may not be the first row's.
  let previous = earlier.hidden ? null : new Date().toDateString();
  for (const row of trace.children) {
    const time = !row.hasAttribute("data-own-folded") && row.querySelector(":scope > .row-time time");
    const moment = time && new Date(time.dateTime);
    const isNewDay = moment && previous && moment.toDateString() !== previous;
    row.firstElementChild.textContent = isNewDay ? fullDate.format(moment) : "";
    if (moment) previous = moment.toDateString();
  }
}
