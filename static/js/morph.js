// Makes an element look like a fresh one by changing only what differs, so that typed text, focus and selection stay.

// The reader or a script sets these attributes, so the server's HTML must not remove them.
const isSetInBrowser = (name) => ["open", "style", "aria-disabled"].includes(name) || name.startsWith("data-own-");

export function morph(present, fresh) {
  if (present.nodeType !== Node.ELEMENT_NODE) {
    if (present.nodeValue !== fresh.nodeValue) present.nodeValue = fresh.nodeValue;
    return;
  }
  // A form's response may arrive after the socket has brought something newer.
  if (Number(fresh.dataset.change) < Number(present.dataset.change)) return;
  if ("keepHeight" in present.dataset && present.className !== fresh.className) {
    present.style.minHeight = `${present.getBoundingClientRect().height}px`;
  }
  morphAttributes(present, fresh);
  if ("append" in fresh.dataset) present.append(...fresh.childNodes);
  else morphChildren(present, fresh);
}

function morphAttributes(present, fresh) {
  for (const name of present.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isSetInBrowser(name)) present.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
}

// A child that stays is never moved, since moving it would take its focus.
function morphChildren(present, fresh) {
  const unmatched = [...present.childNodes];
  for (const wanted of [...fresh.childNodes]) {
    const candidates = wanted.id ? unmatched : unmatched.slice(0, 1);
    const place = candidates.findIndex((node) => node.nodeName === wanted.nodeName && node.id === wanted.id);
    if (place < 0) {
      present.insertBefore(wanted, unmatched[0] ?? null);
    } else {
      for (const skipped of unmatched.splice(0, place)) skipped.remove();
      morph(unmatched.shift(), wanted);
    }
  }
  for (const leftOver of unmatched) leftOver.remove();
}
