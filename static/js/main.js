import { showCount } from "./count.js";
import "./copy.js";
import "./forms.js";
import "./inbox.js";
import { applyPatches } from "./patches.js";
import { stayConnected } from "./socket.js";
import { keepTimesCurrent } from "./times.js";
import { openTrace } from "./trace.js";

// Sticky parts sit below the top bar, whose height changes with its banner.
const top = document.getElementById("top");
const measureTop = () => document.documentElement.style.setProperty("--top", `${top.offsetHeight}px`);
new ResizeObserver(measureTop).observe(top);
measureTop();

keepTimesCurrent();
openTrace();
stayConnected((patches) => {
  applyPatches(patches);
  showCount();
});
