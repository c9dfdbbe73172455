const SHOWN_MS = 4000;

export function toast(text) {
  const element = Object.assign(document.getElementById("toast"), { textContent: text });
  element.animate({ visibility: ["visible", "visible"] }, SHOWN_MS);
}
