// The rows that the page holds: a bounded part of the transcript. htmx loads more when an edge comes near.

import { resubscribe } from "../socket.js";
import { isInView, steadily } from "../steady.js";

const MAX_ROWS = 400;
const RETRY_MS = 3000;

const ids = ["trace", "earlier", "later", "loaded", "loader"];
export const [trace, earlier, later, loaded, loader] = ids.map((id) => document.getElementById(id));
export const rowOf = (eventId) => [...trace.children].find(({ dataset }) => dataset.eventId === eventId);
// Whether an update is the response to a request for rows, and not a message from the socket.
export const isRowsResponse = ({ swaps }) => swaps.some(({ element }) => element.id === loaded.id);

// The page's filter and find text, with more parameters.
export const queryWith = (more) => `?${new URLSearchParams({ ...JSON.parse(loaded.dataset.parameters), ...more })}`;

// Requests for rows wait in a queue, so `address` is a function that is called when this one's turn comes.
export const load = (address) => htmx.trigger(loader, "request", { address });
loader.addEventListener("htmx:configRequest", ({ detail }) => (detail.path = detail.triggeringEvent.detail.address()));

// Loads the rows around the reader again, or the newest rows if `wantsNewest()` says so at that time.
export function redraw(wantsNewest = () => false) {
  load(() => {
    const inView = [...trace.children].filter(isInView);
    const middle = wantsNewest() ? null : (inView[inView.length >> 1] ?? trace.firstElementChild);
    return queryWith({ redraw: trace.querySelector(".card") ? "cards" : "", event: middle?.dataset.eventId ?? "" });
  });
}

document.addEventListener("htmx:afterRequest", ({ detail: { successful, xhr, requestConfig } }) => {
  const { elt, triggeringEvent: cause } = requestConfig;
  if (successful || !elt.matches("#loader, .look-ahead")) return;
  if (!xhr.status || xhr.status >= 500) setTimeout(htmx.trigger, RETRY_MS, elt, cause.type, cause.detail);
});

document.addEventListener("threadboard:afterUpdate", ({ detail }) => {
  if (isRowsResponse(detail)) {
    resubscribe(loaded.dataset.subscription); // A row may have changed while the response travelled.
    htmx.trigger(trace, "htmx:load"); // Restores the drafts of cards that had been dropped.
  }
  queueMicrotask(trim); // After the other listeners have scrolled.
});

// Waits while a page is on its way, since that page must still adjoin the rows when it arrives.
function trim() {
  if (trace.childElementCount <= MAX_ROWS || document.querySelector(".edge .htmx-request")) return;
  const rows = [...trace.children];
  const middle = rows.findLastIndex((row) => row.offsetParent && row.getBoundingClientRect().top < innerHeight / 2);
  const start = Math.max(0, Math.min(middle - MAX_ROWS / 2, rows.length - MAX_ROWS));
  steadily(() => {
    drop(rows.slice(0, start), earlier, "floor", "before", rows[start]);
    drop(rows.slice(start + MAX_ROWS), later, "ceiling", "after", rows[start + MAX_ROWS - 1]);
  });
}

function drop(rows, edge, bound, parameter, { dataset: { order } }) {
  if (!rows.length) return;
  rows.forEach((row) => row.remove());
  edge.hidden = false;
  edge.dataset[bound] = order;
  edge.setAttribute("hx-vals", JSON.stringify({ [parameter]: order }));
  edge.firstElementChild.href = queryWith({ [parameter]: order });
}
