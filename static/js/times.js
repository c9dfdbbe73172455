// Writes times in the reader's time zone, and keeps the relative ones ticking.

// Waits are measured on the server's clock, since the reader's may be wrong.
export const skew = Date.parse(document.querySelector("meta[name=server-time]").content) - Date.now();

const JUST_NOW_MS = 10000;

export const formatter = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
export const MINUTE = { hour: "2-digit", minute: "2-digit" };
export const clock = formatter({ ...MINUTE, second: "2-digit" });
export const thisYear = formatter({ month: "short", day: "numeric", ...MINUTE });
const anyYear = formatter({ dateStyle: "medium" });

const age = (moment) => Date.now() + skew - moment;

function duration(milliseconds, withSeconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  if (minutes) return withSeconds ? `${minutes}m ${String(seconds % 60).padStart(2, "0")}s` : `${minutes}m`;
  return `${seconds}s`;
}

const STYLES = {
  clock: (moment) => clock.format(moment),
  date: (moment) => (moment.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(moment),
  ago: (moment) => (age(moment) < JUST_NOW_MS ? "just now" : `${duration(age(moment), false)} ago`),
  elapsed: (moment) => duration(age(moment), true),
  countdown: (moment) => (age(moment) < 0 ? `in ${duration(-age(moment), true)}` : "now"),
};

export function writeTimes(root, selector = "time[data-style]") {
  for (const time of root.querySelectorAll(selector)) {
    const text = STYLES[time.dataset.style](new Date(time.dateTime));
    if (time.textContent !== text) time.textContent = text;
  }
}

htmx.onLoad((element) => writeTimes(element));
setInterval(() => writeTimes(document, "time[data-style]:not([data-style=clock], [data-style=date])"), 1000);
