// The page stays after "Create environment": select what the server chose, and keep the rest as a draft.
document.getElementById("new-session").addEventListener("form:done", ({ target: form }) => {
  for (const option of form.querySelectorAll("option")) option.selected = option.defaultSelected;
  form.querySelector("details")?.removeAttribute("open");
  form.elements.environment.dispatchEvent(new Event("change", { bubbles: true }));
});
