// Writes times in the reader's time zone, and keeps the relative ones ticking.

// Waits are measured on the server's clock, since the reader's may be wrong.
export const skew = Date.parse(document.querySelector("meta[name=server-time]").content) - Date.now();

const JUST_NOW_MS = 10000;

export const formatter = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
export const MINUTE = { hour: "2-digit", minute: "2-digit" };
export const clock = formatter({ ...MINUTE, second: "2-digit" });
export const thisYear = formatter({ month: "short", day: "numeric", ...MINUTE });
const anyYear = formatter({ dateStyle: "medium" });

function duration(since, withSeconds) {
  const seconds = Math.max(0, Math.floor((Date.now() + skew - since) / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  if (minutes) return withSeconds ? `${minutes}m ${String(seconds % 60).padStart(2, "0")}s` : `${minutes}m`;
  return `${seconds}s`;
}

const STYLES = {
  clock: (moment) => clock.format(moment),
  date: (moment) => (moment.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(moment),
  ago: (moment) => (Date.now() + skew - moment < JUST_NOW_MS ? "just now" : `${duration(moment, false)} ago`),
  elapsed: (moment) => duration(moment, true),
};

export function writeTimes(root, selector = "time[data-style]") {
  for (const time of root.querySelectorAll(selector)) {
    const text = STYLES[time.dataset.style](new Date(time.dateTime));
    if (time.textContent !== text) time.textContent = text;
  }
}

writeTimes(document);
htmx.onLoad((element) => writeTimes(element));
setInterval(() => writeTimes(document, "time[data-style=ago], time[data-style=elapsed]"), 1000);
