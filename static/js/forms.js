// Sends every POST form by htmx, once, and keeps its draft. web/common/forms.py is its counterpart on the server.

import { dropDraft, dropDraftsWithoutFields, fieldsOf, readDraft, restoreDraft, saveDraft, valuesOf } from "./drafts.js";
import { toast } from "./toast.js";

const POSTED = "form:is([method=post], [hx-post]):not([hx-disable])";
const DRAFTED = `${POSTED}, form[data-draft]`;
const NO_REPLY = "The server did not answer. Check the connection and try again: nothing is done twice.";
const NOT_LOADED = "That could not be loaded. Check the connection and try again.";
const UNANSWERED = "You sent this, but it was not confirmed. Send it again: nothing is done twice.";

const on = (type, listener, options) => document.addEventListener(type, listener, options);
const isAnswer = (xhr) => (xhr.status >= 200 && xhr.status < 300) || xhr.getResponseHeader("Form-Refused") !== null;
const restored = new WeakSet();
const [arrival] = performance.getEntriesByType("navigation");
const isReturning = arrival?.type !== "navigate" || sessionStorage.getItem("threadboard:signing-in");
sessionStorage.removeItem("threadboard:signing-in");

function note(form, text, tone = "") {
  form.querySelector(".form-note")?.remove();
  const properties = { className: `form-note notice ${tone}`, role: "alert", textContent: text };
  if (text) form.append(Object.assign(document.createElement("p"), properties));
}

function explain({ status, responseText }) {
  const explanation = new DOMParser().parseFromString(responseText, "text/html").querySelector("[data-explanation]");
  return explanation?.textContent ?? `That did not work (HTTP ${status}). Try again.`;
}

on("htmx:load", () => {
  for (const form of [...document.querySelectorAll(DRAFTED)].filter((each) => !restored.has(each))) {
    restored.add(form);
    if (readDraft(form)?.key) note(form, UNANSWERED);
    // On a fresh visit, a page's form shows what is saved, and not an edit that was abandoned.
    else if (!isReturning && !form.matches("[hx-post], [data-draft]")) dropDraft(form);
    restoreDraft(form);
  }
});
for (const type of ["input", "change"]) on(type, ({ target: { form } }) => form?.matches(DRAFTED) && saveDraft(form));
on("reset", ({ target: form }) => dropDraft(form));
document.querySelector("form.leave").addEventListener("submit", () => sessionStorage.clear());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// The first click may be answered before the second lands, on the same button or on one that took its place.
on("click", (event) => {
  if (event.detail > 1 && event.target.closest("[type=submit]")?.form?.matches(POSTED)) event.preventDefault();
}, { capture: true });

on("submit", (event) => {
  if (event.defaultPrevented || !event.target.matches(POSTED)) return;
  event.preventDefault();
  const page = { target: "#main", select: "#main", swap: "morph" };
  htmx.ajax("POST", event.target.getAttribute("action") ?? location.href, { source: event.target, event, ...page })
    .catch(() => {}); // The form's note reports it.
});

on("htmx:confirm", (event) => event.target.hasAttribute("data-own-sending") && event.preventDefault());

// Fragments from the socket are shared by all viewers, so they have no key.
on("htmx:configRequest", ({ target: form, detail }) => {
  if (!form.matches(POSTED)) return;
  detail.timeout = form.querySelector("[type=file]") ? 0 : 60_000;
  detail.parameters.key = readDraft(form)?.key ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
});

on("htmx:beforeSwap", ({ detail }) => {
  if (!detail.requestConfig.elt.matches(POSTED) || !isAnswer(detail.xhr)) return;
  Object.assign(detail, { shouldSwap: detail.xhr.status !== 204, isError: false });
});

on("htmx:beforeSend", ({ target: form, detail: { xhr, requestConfig: { parameters } } }) => {
  if (!form.matches(POSTED)) return;
  const textBoxes = fieldsOf(form).filter((field) => field.matches("textarea, [type=text]"));
  const typed = new Map(textBoxes.map((field) => [field, field.value]));
  const unconfirmedKey = readDraft(form)?.key ?? null;
  saveDraft(form, parameters.key, valuesOf(fieldsOf(form)));
  note(form, "");
  form.toggleAttribute("data-own-sending", true);
  xhr.addEventListener("loadend", () => finish(form, xhr, typed, unconfirmedKey));
});

function finish(form, xhr, typed, unconfirmedKey) {
  if (!xhr.getResponseHeader("HX-Redirect")) form.removeAttribute("data-own-sending"); // A leaving page stays locked.
  // The draft and its key wait for the next login. This request did nothing, so it need not be repeated exactly.
  if (xhr.status === 401) return unconfirmedKey || saveDraft(form, undefined, []);
  if (!isAnswer(xhr)) note(form, xhr.status ? explain(xhr) : NO_REPLY, "error");
  else if (xhr.getResponseHeader("Form-Preview")) saveDraft(form, unconfirmedKey); // A preview saves nothing.
  else if (xhr.status >= 300) saveDraft(form, null);
  else return clear(form, typed);
  // A card must stay where it is, but a page's long form may show its error far from the button.
  const error = document.querySelector("main [role=alert]:not([hidden])");
  if (!form.matches("[hx-post]")) error?.scrollIntoView({ block: "nearest" });
}

function clear(form, typed) {
  dropDraft(form);
  dropDraftsWithoutFields();
  // Whatever was typed while the request travelled stays.
  for (const [field, sent] of typed) {
    if (field.value.startsWith(sent)) field.value = field.value.slice(sent.length) || field.defaultValue;
  }
  htmx.trigger(form, "form:done");
}

// Other requests have no form to hold a note. A poll that gets no reply stays silent, since it tries again.
on("htmx:responseError", ({ target, detail }) => target.matches(POSTED) || toast(explain(detail.xhr)));
for (const type of ["htmx:sendError", "htmx:timeout"]) {
  on(type, ({ target }) => target.matches(`${POSTED}, [hx-trigger*=every]`) || toast(NOT_LOADED));
}
on("messages", ({ detail }) => toast(detail.text));
