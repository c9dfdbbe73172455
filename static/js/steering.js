// The composer and the controls beside it. forms.js applies their responses.

import { isSignedOut } from "./forms.js";
import { scrollToEnd } from "./transcript/following.js";

const steering = document.getElementById("steering");
const text = document.getElementById("composer-text");

new ResizeObserver(() => document.documentElement.style.setProperty("--steering", `${steering.offsetHeight}px`)).observe(steering);

// The first click may be answered, and its key renewed, before the second one lands.
steering.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  if (event.defaultPrevented) event.stopPropagation();
}, { capture: true });

text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
  event.preventDefault();
  document.getElementById("send").click();
});

steering.addEventListener("htmx:afterRequest", ({ detail: { xhr, requestConfig } }) => {
  steering.querySelector(".confirm:popover-open")?.hidePopover();
  const sent = requestConfig.formData;
  if (xhr.status !== 200 || isSignedOut(xhr) || !["message", "redirect"].includes(sent.get("do"))) return;
  // Whatever was typed while the message travelled stays.
  if (text.value.startsWith(sent.get("text"))) text.value = text.value.slice(sent.get("text").length);
  scrollToEnd();
});
