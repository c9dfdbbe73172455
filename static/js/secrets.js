// Puts a credential in the place of its mask. Each click is audited, so it is never repeated or kept as a draft.

import { toast } from "./toast.js";

document.addEventListener("click", async (event) => {
  const mask = event.target.closest("[data-secret]");
  if (!mask) return;
  event.preventDefault();
  event.stopPropagation();
  mask.disabled = true;
  const headers = { ...JSON.parse(document.body.getAttribute("hx-headers")), "HX-Request": "true" };
  const reply = await fetch(`/secrets/${mask.dataset.secret}/reveal/`, { method: "POST", headers }).catch(() => null);
  mask.disabled = false;
  if (!reply?.ok) return toast(reply?.status === 404 ? await reply.text() : "It was not revealed. Reload and try again.");
  const shown = { className: "secret-shown", textContent: await reply.text(), tabIndex: -1 };
  const secret = Object.assign(document.createElement("span"), shown);
  mask.replaceWith(secret);
  const href = reply.headers.get("Threadboard-Purge");
  if (href) secret.after(Object.assign(document.createElement("a"), { className: "secret-purge", href, ariaLabel: "Purge" }));
  secret.focus({ preventScroll: true });
}, { capture: true });
