// Counts down to each card's deadline, on the server's clock.

import { skew } from "./times.js";

function timeLeft(deadline) {
  const seconds = Math.ceil((deadline - Date.now() - skew) / 1000);
  const [minutes, hours] = [60, 3600].map((unit) => Math.floor(seconds / unit));
  if (seconds <= 0) return "now";
  if (hours) return `in ${hours}h ${minutes % 60}m`;
  return minutes ? `in ${minutes}m ${String(seconds % 60).padStart(2, "0")}s` : `in ${seconds}s`;
}

function tick() {
  for (const time of document.querySelectorAll("time[data-countdown]")) {
    time.textContent = timeLeft(Date.parse(time.dateTime));
  }
}

tick();
setInterval(tick, 1000);
document.addEventListener("patched", tick);
