// The inspector's tabs. htmx loads the panel in view; this says when.

const PAUSE_MS = 2000;
const FILES_PAUSE_MS = 15000; // Each listing of files spends one of the API's reads.
const MAX_PAUSE_MS = 30000;

const inspector = document.getElementById("inspector");
const inspected = document.getElementById("inspected").elements;
const tabs = [...inspector.querySelectorAll("[role=tab]")];
const [eventTab, threadTab, filesTab] = ["event", "thread", "files"].map((name) => document.getElementById(`inspect-${name}`));
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));

let current, isInView, isStale, isBusy, began, pause, jumpedTo;

function show(tab) {
  if (tab !== current || tab === eventTab) inspector.parentElement.scrollTop = 0;
  current = tab;
  for (const each of tabs) {
    Object.assign(each, { ariaSelected: each === tab, tabIndex: each === tab ? 0 : -1 });
    panelOf(each).hidden = each !== tab;
  }
  [isStale, isBusy] = [true, false];
  refresh();
}

function refresh() {
  if (isBusy || !isStale || !isInView || document.hidden) return;
  htmx.trigger(panelOf(current), "refresh");
  clearTimeout(pause);
  [isStale, isBusy, began] = [false, true, performance.now()];
}

// A slow answer stretches the pause, so that a huge session cannot keep the server busy.
inspector.addEventListener("htmx:afterRequest", ({ target, detail: { successful } }) => {
  if (target.hidden) return; // Another tab was chosen meanwhile.
  clearTimeout(pause);
  inspector.querySelector(":scope > .notice").hidden = Boolean(successful);
  isStale ||= !successful;
  const wait = Math.max(current === filesTab ? FILES_PAUSE_MS : PAUSE_MS, 10 * (performance.now() - began));
  pause = setTimeout(() => ((isBusy = false), refresh()), Math.min(wait, MAX_PAUSE_MS));
});

inspector.addEventListener("click", (click) => {
  const tab = click.target.closest("[role=tab]");
  if (tab || click.target.closest("[data-refresh]")) show(tab ?? current);
  jumpedTo = click.target.closest("[data-jump]")?.dataset.jump;
  if (!jumpedTo || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  document.dispatchEvent(new CustomEvent("threadboard:jump", { detail: { eventId: jumpedTo } }));
});

inspector.querySelector("[role=tablist]").addEventListener("keydown", (press) => {
  const place = tabs.indexOf(current);
  const wanted = { ArrowLeft: place - 1, ArrowRight: (place + 1) % tabs.length, Home: 0, End: -1 }[press.key];
  if (wanted === undefined) return;
  press.preventDefault();
  show(tabs.at(wanted));
  current.focus();
});

document.addEventListener("threadboard:select", ({ detail: { eventId, threadId } }) => {
  [inspected.event.value, inspected.thread.value] = [eventId, threadId];
  show(eventId === jumpedTo ? current : eventTab); // Following a link in a tab must not hide that tab.
  jumpedTo = null;
});

document.addEventListener("threadboard:changed", () => ((isStale = true), refresh()));
document.addEventListener("visibilitychange", refresh);
const observer = new IntersectionObserver((entries) => ((isInView = entries.at(-1).isIntersecting), refresh()));
addEventListener("DOMContentLoaded", () => observer.observe(inspector)); // By then htmx has set up the panels.
show(inspected.event.value ? eventTab : threadTab);
