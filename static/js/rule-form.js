// A rule that has changed since its test must be tested again before it is saved.
document.querySelector(".rule-form").addEventListener("input", ({ currentTarget: { elements } }) => {
  elements.save?.removeAttribute("formaction");
  elements.save?.replaceChildren("Test again before saving");
});
