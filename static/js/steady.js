// Keeps what someone reads or points at in place, and keeps a click from landing on a button that has just arrived.

const DISARMED_MS = 600;
const BUTTONS = ".answer button, .attention-row [type=submit]";

const timers = new WeakMap();

export function steadily(change) {
  const anchor = findAnchor();
  const top = anchor?.getBoundingClientRect().top;
  return guardingButtons(() => {
    const changed = change();
    const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0;
    if (shift) scrollBy(0, shift);
    return changed;
  });
}

export function guardingButtons(change) {
  const places = new Map([...document.querySelectorAll(BUTTONS)].map((b) => [b, placeOf(b)]));
  const result = change();
  for (const button of document.querySelectorAll(BUTTONS)) {
    const [before, now] = [places.get(button), placeOf(button)];
    if (!before || Math.hypot(...now.map((value, axis) => value - before[axis])) > 2) disarm(button);
  }
  return result;
}

// Includes the top of the button's card: a button can stay put while a warning appears above it.
function placeOf(button) {
  const { x, y } = button.getBoundingClientRect();
  return [x, y, button.closest(".card")?.getBoundingClientRect().y ?? 0];
}

export const topEdge = () =>
  (document.getElementById("toolbar") ?? document.getElementById("top")).getBoundingClientRect().bottom;

export function isInView(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  return height > 0 && top < innerHeight && bottom > topEdge();
}

// Call it after the page has scrolled or shifted.
export const disarmButtons = () => document.querySelectorAll(BUTTONS).forEach(disarm);

function findAnchor() {
  const pointedAt = [".card-footer.pending:hover", "[data-steady]:hover"].map((part) => document.querySelector(part));
  const inUse = [...pointedAt, document.activeElement?.closest("[data-steady]")];
  // At the very top, a reader who points at nothing expects to stay there, unless they asked for earlier rows.
  const staysAtTop = !scrollY && !document.querySelector(".edge .htmx-request");
  const others = staysAtTop ? [] : document.querySelectorAll("[data-steady]");
  return [...inUse, ...others].find((element) => element && isInView(element));
}

// `aria-disabled` and not `disabled`, which would take the keyboard's focus away.
function disarm(button) {
  button.setAttribute("aria-disabled", "true");
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => button.removeAttribute("aria-disabled"), DISARMED_MS));
}

document.addEventListener("click", (event) => {
  if (!event.target.closest("[aria-disabled=true]")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
