// htmx sends forms and paging links. Their responses are patches, and no failure passes in silence.

import { applyPatches } from "./patches.js";
import { steadily } from "./steady.js";
import { toast } from "./toast.js";

const NO_REPLY = "The server did not answer, so this may not have been recorded. Check the connection and try again.";
const SIGNED_OUT = "Nothing was sent, because your login has ended. Sign in and try again.";

// Such a reply has status 200, and htmx leaves for the sign-in page.
export const isSignedOut = (xhr) => xhr.getResponseHeader("HX-Redirect") !== null;

// Fragments are drawn once for all viewers, so they come without this viewer's token.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb === "post") {
    detail.parameters.csrfmiddlewaretoken = document.querySelector("meta[name=csrf-token]").content;
  }
});

document.addEventListener("htmx:beforeSwap", (event) => event.preventDefault());

document.addEventListener("htmx:afterRequest", ({ detail: { xhr, requestConfig } }) => {
  const source = requestConfig.elt;
  const card = source.closest(".card");
  const { patches, notice } = read(xhr);
  const hadFocus = source.contains(document.activeElement);
  source.toggleAttribute("data-own-sent", !notice);
  applyPatches(patches);
  if (!card) return notice && toast(notice);

  steadily(() => Object.assign(card.querySelector("[data-notice]"), { textContent: notice, hidden: !notice }));
  // The pressed button is gone, and the keyboard should go on from here.
  if (!notice && (hadFocus || document.activeElement === document.body)) card.focus({ preventScroll: true });
});

function read(xhr) {
  if (!xhr.status) return { patches: [], notice: NO_REPLY };
  if (isSignedOut(xhr)) return { patches: [], notice: SIGNED_OUT };
  if (xhr.getResponseHeader("Content-Type")?.startsWith("application/json")) {
    const reply = JSON.parse(xhr.responseText);
    if (reply.patches) return reply;
  }
  const page = new DOMParser().parseFromString(xhr.responseText, "text/html");
  const explanation = page.querySelector("[data-explanation]")?.textContent;
  return { patches: [], notice: explanation ?? `That did not work (HTTP ${xhr.status}). Reload the page and try again.` };
}
