// A key that an input method takes, such as the Enter that ends a Japanese word, reaches no handler and sends no form.

// Safari ends the composition before that keydown, so only this key code gives it away.
const TAKEN_BY_INPUT_METHOD = 229;

addEventListener("keydown", (event) => {
  if (!event.isComposing && event.keyCode !== TAKEN_BY_INPUT_METHOD) return;
  event.stopImmediatePropagation();
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
}, { capture: true });
