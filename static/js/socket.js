// Adds to htmx's WebSocket extension: says when the page may be stale, replaces a silent socket, reloads when told to.

const RELOAD_CODES = [4401, 4409]; // Access has changed; the page is outdated.
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 5000;
const MAX_SILENCE_MS = 12000; // The server reports on each view every few seconds, even if nothing has changed.
const MAX_BLOCKED_TRIES = 2; // A server that is just starting can cause one.

const input = document.getElementById("subscription-page");
const views = input.value ? ["status_bar", "page"] : ["status_bar"];
let socket, staleViews, watchdog, isApplying;
let failures = 0;
let blockedTries = 0; // Handshakes in a row that failed while the server answered plain requests.

export const cursor = () => JSON.parse(input.value).cursor;

// Call it when part of the page was drawn for another view or at an earlier cursor. The server sends what was missed.
export function resubscribe(subscription) {
  const [drawn, current] = [JSON.parse(subscription), JSON.parse(input.value)];
  if (JSON.stringify(drawn.of) === JSON.stringify(current.of) && drawn.cursor >= current.cursor) return;
  input.value = JSON.stringify({ ...drawn, cursor: Math.min(drawn.cursor, current.cursor) });
  reconnect();
}

const jitter = () => 0.5 + Math.random() / 2;
htmx.config.wsReconnectDelay = () => Math.min(FIRST_RETRY_MS * (2 ** failures++ - 1), MAX_RETRY_MS) * jitter();
htmx.createWebSocket = (address) => {
  const created = (socket = new WebSocket(address));
  [staleViews, isApplying] = [new Set(views), false];
  restartWatchdog();
  created.addEventListener("open", () => {
    created.hasOpened = true;
    countBlockedTry(false);
  });
  created.addEventListener("close", ({ code }) => created.onclose && goOffline(code));
  created.addEventListener("error", (event) => event.stopImmediatePropagation()); // The browser has logged it already.
  return created;
};

// htmx retries after only some close codes, and a dead connection takes minutes to close. So tell it "try again" now.
function reconnect() {
  const { onclose } = socket;
  socket.onclose = null;
  socket.close();
  onclose?.({ code: 1013 });
}

function restartWatchdog() {
  clearTimeout(watchdog);
  watchdog = setTimeout(goOffline, MAX_SILENCE_MS);
}

function countBlockedTry(isBlocked) {
  blockedTries = isBlocked ? blockedTries + 1 : 0;
  document.getElementById("socket-blocked").hidden = blockedTries < MAX_BLOCKED_TRIES;
}

async function goOffline(code) {
  const { hasOpened } = socket;
  document.documentElement.dataset.connection = "offline";
  // A reload would lose the reply, which after a change of password carries the new login.
  if (document.querySelector("[data-own-sending]") && RELOAD_CODES.includes(code)) {
    return setTimeout(goOffline, FIRST_RETRY_MS, code);
  }
  if (RELOAD_CODES.includes(code)) return location.reload();
  reconnect();
  if (!staleViews.size || !navigator.onLine) return;
  // A browser does not say why a handshake was refused, so ask the page's address whether the login has ended.
  const response = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (response?.type === "opaqueredirect") location.reload();
  countBlockedTry(response?.ok && !hasOpened);
}

addEventListener("offline", goOffline);

// If the last message threw an error, this one must not move the cursor past what was not applied.
document.addEventListener("htmx:wsBeforeMessage", (event) => {
  if (!isApplying) return (isApplying = true);
  event.preventDefault();
  goOffline();
});

document.addEventListener("htmx:wsAfterMessage", ({ detail: { message } }) => {
  isApplying = false;
  const view = views.find((name) => message.includes(`<input type="hidden" id="subscription-${name}"`));
  if (view === views.at(-1)) restartWatchdog();
  if (!staleViews.delete(view) || staleViews.size) return;
  failures = 0;
  document.documentElement.dataset.connection = "online";
});
