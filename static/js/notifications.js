// Browser notifications. Of all open tabs, the one that holds the lock shows them; storage remembers which were shown.

const SWITCH = "threadboard.notifications";
const NOTIFIED = "threadboard.notified";
const MAX_REMEMBERED = 1000;
const MAX_AT_ONCE = 3;

const shown = new Map(); // Each open notification, with its requests.
let lastOverdue;

function state() {
  if (!window.Notification || !navigator.locks) return "unavailable"; // Browsers offer them only on HTTPS and loopback.
  if (Notification.permission === "denied") return "blocked";
  return Notification.permission === "granted" && localStorage.getItem(SWITCH) ? "on" : "off";
}

// Closes the notifications of decided requests, and returns the requests that this browser has not announced yet.
async function fetchNewRequests() {
  const { requests } = await (await fetch("/alerts/waiting/", { signal: AbortSignal.timeout(10000) })).json();
  const [keys, notified] = [requests.map(({ key }) => key), JSON.parse(localStorage.getItem(NOTIFIED)) ?? []];
  for (const [notification, announced] of shown) {
    if (!announced.some(({ key }) => keys.includes(key)) && shown.delete(notification)) notification.close();
  }
  localStorage.setItem(NOTIFIED, JSON.stringify([...new Set([...keys, ...notified])].slice(0, MAX_REMEMBERED)));
  return requests.filter(({ key }) => !notified.includes(key));
}

function show({ title, body, address }, requests) {
  const notification = new Notification(title, { body, tag: requests[0].key });
  shown.set(notification, requests);
  notification.addEventListener("click", () => {
    open(address); // In a new tab, since this one may hold typed text.
    notification.close();
  });
}

function announce(requests) {
  if (requests.length <= MAX_AT_ONCE) return requests.forEach((request) => show(request, [request]));
  const body = requests.slice(0, MAX_AT_ONCE).map((request) => request.body).join("\n");
  show({ title: `${requests.length} new requests wait`, body, address: "/" }, requests);
}

// The status bar updates at each sync, so a failed fetch is soon tried again.
navigator.locks?.request(SWITCH, async () => {
  for (;;) {
    const { overdue } = document.getElementById("inbox-count").dataset;
    const requests = state() === "on" && overdue !== lastOverdue && (await fetchNewRequests().catch(() => null));
    if (requests) {
      lastOverdue = overdue;
      announce(requests);
    } else {
      await new Promise((resolve) => document.addEventListener("threadboard:afterUpdate", resolve, { once: true }));
    }
  }
});
addEventListener("pagehide", () => shown.forEach((_, notification) => notification.close()));

const showState = () => (document.documentElement.dataset.notifications = state());
showState();
addEventListener("storage", showState);
document.getElementById("notify-switch")?.addEventListener("click", async () => {
  if (state() === "on") {
    localStorage.removeItem(SWITCH);
  } else if ((await Notification.requestPermission()) === "granted") {
    await fetchNewRequests().catch(() => {}); // Do not announce what already waits.
    localStorage.setItem(SWITCH, "on");
  }
  showState();
});
