// The rows that the page holds: a bounded part of the transcript. htmx loads more when an edge comes near.

import { resubscribe } from "../socket.js";
import { isInView, steadily } from "../steady.js";
import { toast } from "../toast.js";

const MAX_ROWS = 400;
const RETRY_MS = 3000;

export const [trace, earlier, later, loaded, loader] = ["trace", "earlier", "later", "loaded", "loader"].map((id) => document.getElementById(id));
export const rowOf = (eventId) => [...trace.children].find(({ dataset }) => dataset.eventId === eventId);
// Whether an update is the response to a request for rows, and not a message from the socket.
export const isResponse = ({ swaps }) => swaps.some(({ element }) => element.id === loaded.id);

// The page's query, with its filter and find text and the given parameters.
export function queryWith(parameters) {
  const kept = [...new URLSearchParams(location.search)].filter(([name]) => ["show", "find"].includes(name));
  return `?${new URLSearchParams([...kept, ...Object.entries(parameters)])}`;
}

// Requests for rows wait in a queue, so `address` is a function that is called when this one's turn comes.
export const load = (address) => htmx.trigger(loader, "request", { address });
loader.addEventListener("htmx:configRequest", ({ detail }) => (detail.path = detail.triggeringEvent.detail.address()));

// Loads the rows around the reader again, or the newest rows if `wantsNewest()` says so at that time.
export function redraw(wantsNewest = () => false) {
  load(() => {
    const inView = [...trace.children].filter(isInView);
    const middle = wantsNewest() ? null : (inView[inView.length >> 1] ?? trace.firstElementChild);
    return queryWith({ redraw: "", event: middle?.dataset.eventId ?? "", ...(trace.querySelector(".card") && { cards: "" }) });
  });
}

document.addEventListener("htmx:afterRequest", ({ detail: { successful, xhr, requestConfig: { elt, triggeringEvent } } }) => {
  if (successful || !elt.matches("#loader, .edge *, #filters a, #find, #find a")) return;
  if (!xhr.status) toast("Those events could not be loaded. Check the connection and try again.");
  const isAutomatic = elt === loader || elt.matches(".look-ahead");
  if (isAutomatic && (!xhr.status || xhr.status >= 500)) setTimeout(htmx.trigger, RETRY_MS, elt, triggeringEvent.type, triggeringEvent.detail);
});

document.addEventListener("threadboard:beforeUpdate", ({ detail }) => trace.toggleAttribute("data-own-paging", isResponse(detail)));

document.addEventListener("threadboard:afterUpdate", ({ detail }) => {
  if (isResponse(detail)) {
    resubscribe(loaded.dataset.subscription); // A row may have changed after the server drew it and before it got here.
    htmx.trigger(trace, "htmx:load"); // Restores the drafts of cards that had been dropped.
  }
  queueMicrotask(trim); // After the other listeners have scrolled.
});

// Waits while a page is on its way, since that page must still adjoin the rows when it arrives.
function trim() {
  trace.removeAttribute("data-own-paging");
  if (trace.childElementCount <= MAX_ROWS || document.querySelector(".edge .htmx-request")) return;
  const rows = [...trace.children];
  const middle = rows.findLastIndex((row) => row.getBoundingClientRect().top < innerHeight / 2);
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
