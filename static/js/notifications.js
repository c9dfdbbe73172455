// Browser notifications. Of all open tabs, the one that holds the lock shows them; storage remembers which were shown.

const SWITCH = "threadboard.notifications";
const NOTIFIED = "threadboard.notified";
const MAX_REMEMBERED = 1000;
const MAX_AT_ONCE = 3;
const GATHERING_MS = 2000; // Wait a little longer, so that requests that came together share a notification.
const RETRY_MS = 10000;

// Browsers offer both only over HTTPS and on loopback.
const isPossible = "Notification" in window && "locks" in navigator;
const isOn = () => isPossible && Notification.permission === "granted" && localStorage.getItem(SWITCH) === "on";
const shown = new Map(); // Each open notification, with the keys of its requests.

async function readWaiting() {
  const response = await fetch("/alerts/waiting/", { redirect: "error", signal: AbortSignal.timeout(10000) });
  return response.json();
}

// Returns the requests that this browser has not announced yet.
function remember(requests) {
  const notified = new Set(JSON.parse(localStorage.getItem(NOTIFIED)));
  const fresh = requests.filter(({ key }) => !notified.has(key));
  const keys = requests.map(({ key }) => key);
  localStorage.setItem(NOTIFIED, JSON.stringify([...new Set([...keys, ...notified])].slice(0, MAX_REMEMBERED)));
  return fresh;
}

function show({ title, body, address }, requests) {
  const notification = new Notification(title, { body, tag: requests[0].key });
  shown.set(notification, requests.map(({ key }) => key));
  notification.addEventListener("click", () => {
    open(address); // In a new tab, since this one may hold typed text.
    notification.close();
  });
}

function closeAllBut(requests) {
  for (const [notification, keys] of shown) {
    if (requests.some(({ key }) => keys.includes(key))) continue;
    notification.close();
    shown.delete(notification);
  }
}

function announce(requests) {
  closeAllBut(requests);
  const fresh = remember(requests);
  if (fresh.length <= MAX_AT_ONCE) return fresh.forEach((request) => show(request, [request]));
  const body = fresh.slice(0, MAX_AT_ONCE).map((request) => request.body).join("\n");
  show({ title: `${fresh.length} new requests wait`, body, address: "/" }, fresh);
}

async function notifyFromThisTab() {
  addEventListener("pagehide", () => closeAllBut([])); // A click on them would do nothing once the page is gone.
  const state = () => document.getElementById("inbox-count").dataset.undecided;
  let announced, timer, wake;
  document.addEventListener("threadboard:afterUpdate", () => wake?.());
  const lookAgain = () => {
    announced = null;
    wake?.();
  };
  for (;;) {
    while (!isOn() || state() === announced) await new Promise((resolve) => (wake = resolve));
    clearTimeout(timer);
    announced = state();
    const waiting = await readWaiting().catch(() => null);
    if (waiting) announce(waiting.requests);
    if (!waiting) timer = setTimeout(lookAgain, RETRY_MS);
    else if (waiting.next_in) timer = setTimeout(lookAgain, waiting.next_in * 1000 + GATHERING_MS);
  }
}

function switchState() {
  if (!isPossible) return ["quiet", "Not available: notifications need HTTPS or localhost, and a desktop browser"];
  if (Notification.permission === "denied") return ["bad", "Blocked: allow notifications in this site’s settings"];
  return isOn() ? ["good", "On"] : ["quiet", "Off"];
}

function offerSwitch(button) {
  const draw = () => {
    const [tone, textContent] = switchState();
    Object.assign(document.getElementById("notify-state"), { className: `state ${tone}`, textContent });
    button.hidden = !isPossible || Notification.permission === "denied";
    button.textContent = isOn() ? "Turn off notifications" : "Turn on notifications";
  };
  button.addEventListener("click", async () => {
    if (isOn()) {
      localStorage.removeItem(SWITCH);
    } else if ((await Notification.requestPermission()) === "granted") {
      await readWaiting().then(({ requests }) => remember(requests), () => {}); // Do not announce what already waits.
      localStorage.setItem(SWITCH, "on");
    }
    draw();
  });
  addEventListener("storage", draw);
  draw();
}

function hintAfter(emptyInbox) {
  const hint = Object.assign(document.createElement("p"), { className: "notify-hint" });
  hint.append(Object.assign(document.createElement("a"), { href: "/alerts/", textContent: "Get notified when one arrives" }));
  emptyInbox.after(hint);
}

const button = document.getElementById("notify-switch");
const emptyInbox = document.getElementById("inbox-empty");
if (button) offerSwitch(button);
if (isPossible) {
  if (emptyInbox && !isOn() && Notification.permission !== "denied") hintAfter(emptyInbox);
  navigator.locks.request(SWITCH, notifyFromThisTab);
}
