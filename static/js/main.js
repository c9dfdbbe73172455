// First, so that an error in another script cannot stop the updates or the offline notice.
import "./socket.js";
import "./swaps.js";

import "./composition.js";
import "./copy.js";
import "./count.js";
import "./forms.js";
import "./inbox.js";

// Sticky parts sit below one another, and their heights change: with a banner, with the lanes, with wrapping.
for (const part of document.querySelectorAll("#top, #deck, #toolbar")) {
  const measure = () => {
    const height = getComputedStyle(part).position === "sticky" ? part.offsetHeight : 0;
    document.documentElement.style.setProperty(`--${part.id}`, `${height}px`);
  };
  new ResizeObserver(measure).observe(part);
  addEventListener("resize", measure);
  measure();
}
