import { toast } from "./toast.js";

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    toast("Copied");
  } catch {
    // Browsers offer no clipboard over plain HTTP, except on loopback.
    getSelection().selectAllChildren(button);
    toast("Selected. Copy it with the keyboard.");
  }
});
