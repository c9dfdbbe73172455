// htmx loads a panel when it comes into view, and polls it. This skips the requests that nobody needs.

import { cursor } from "./socket.js";

const inspector = document.getElementById("inspector");
const failure = inspector.querySelector(":scope > .notice");
const fields = document.getElementById("inspected").elements;
let jumpedTo;

inspector.addEventListener("htmx:confirm", (event) => {
  const isCurrent = failure.hidden && Number(event.target.dataset.drawnAt) >= cursor();
  if (isCurrent || document.hidden || !event.target.closest(".tab-panel").offsetParent) event.preventDefault();
});
inspector.addEventListener("htmx:afterRequest", ({ detail }) => (failure.hidden = Boolean(detail.successful)));
inspector.addEventListener("click", ({ target }) => target.name === "tab" && inspector.parentElement.scrollTo(0, 0));

inspector.addEventListener("click", (event) => {
  jumpedTo = event.target.closest("[data-jump]")?.dataset.jump;
  if (!jumpedTo || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  document.dispatchEvent(new CustomEvent("threadboard:jump", { detail: { eventId: jumpedTo } }));
});

document.addEventListener("threadboard:select", ({ detail: { eventId, threadId } }) => {
  [fields.event.value, fields.thread.value] = [eventId, threadId];
  htmx.trigger(inspector, "refresh");
  // Following a link in a tab must not hide that tab.
  if (eventId !== jumpedTo) inspector.querySelector("[name=tab][value=event]").click();
  jumpedTo = null;
});
