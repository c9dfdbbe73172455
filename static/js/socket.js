// Keeps one socket open, tells the server what the page holds, and says so when the page may be stale.

const ACCESS_CHANGED = 4401;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 5000;
// The server reports on each view every few seconds, even when nothing has changed.
const SILENCE_MS = 12000;

const live = document.querySelector("meta[name=live]");
const hello = live.content ? JSON.parse(live.content) : { view: "status_bar", of: {}, cursor: null };

// Turns to another form of the page's view, which was drawn at the given cursor.
export function watchInstead({ of, cursor }) {
  if (JSON.stringify(of) === JSON.stringify(hello.of)) return;
  Object.assign(hello, { of, cursor: Math.min(cursor, hello.cursor) });
  live.dispatchEvent(new Event("turned"));
}

function showConnection(state) {
  document.documentElement.dataset.connection = state;
  document.getElementById("offline").hidden = state === "online";
}

// A browser does not say why a handshake was refused, so ask the page's own address.
async function reloadIfSignedOut() {
  const response = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (response?.type === "opaqueredirect") location.reload();
}

export function stayConnected(onFrame, failures = 0) {
  const address = new URL(live.dataset.socket, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  const listening = new AbortController();
  const on = (target, type, listener) => target.addEventListener(type, listener, { signal: listening.signal });
  const unheard = new Set(["status_bar", hello.view]);
  let watchdog = setTimeout(retry, SILENCE_MS);

  function stop() {
    listening.abort();
    clearTimeout(watchdog);
    socket.close();
  }

  function retry() {
    stop();
    showConnection("offline");
    if (unheard.size && navigator.onLine) reloadIfSignedOut();
    const wait = Math.min(FIRST_RETRY_MS * 2 ** failures, MAX_RETRY_MS);
    setTimeout(() => stayConnected(onFrame, failures + 1), wait * (0.5 + Math.random() / 2));
  }

  function leave() {
    stop();
    showConnection("offline");
    location.reload(); // The server leads on to the login page if the login has ended.
  }

  on(window, "offline", retry);
  on(live, "turned", () => {
    stop();
    stayConnected(onFrame);
  });
  on(socket, "open", () => socket.send(JSON.stringify(hello)));
  on(socket, "close", ({ code }) => (code === ACCESS_CHANGED ? leave() : retry()));
  on(socket, "message", ({ data }) => {
    const frame = JSON.parse(data);
    if (frame.outdated) return leave();
    try {
      onFrame(frame);
    } catch (error) {
      retry(); // Later frames must not move the cursor past what was not applied.
      throw error;
    }
    if (!("cursor" in frame)) return;
    if (frame.view === hello.view) {
      hello.cursor = frame.cursor;
      clearTimeout(watchdog);
      watchdog = setTimeout(retry, SILENCE_MS);
    }
    if (unheard.delete(frame.view) && !unheard.size) {
      failures = 0;
      showConnection("online");
    }
  });
}
