const SHOWN_MS = 4000;

let timer;

export function toast(text) {
  const element = Object.assign(document.getElementById("toast"), { textContent: text, hidden: false });
  clearTimeout(timer);
  timer = setTimeout(() => (element.hidden = true), SHOWN_MS);
}
