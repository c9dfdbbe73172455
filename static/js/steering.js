// The composer and the controls beside it. forms.js sends their forms.

document.addEventListener("form:done", ({ target }) => target.closest(".confirm")?.hidePopover());

document.getElementById("composer-text").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
  event.preventDefault();
  document.getElementById("send").click();
});
