// The inspector's tabs. Only the one in view is fetched, and it is morphed, so the reader keeps their place in it.

import { morph } from "./morph.js";
import { writeTimes } from "./times.js";

const PAUSE_MS = 2000;
// Each listing of files spends one of the API's reads.
const FILES_PAUSE_MS = 15000;
// A slow answer stretches the pause, so that a huge session cannot keep the server busy.
const PAUSE_PER_LOAD_TIME = 10;
const TIMEOUT_MS = 30000;

const inspector = document.getElementById("inspector");
const problem = inspector.querySelector(":scope > .notice");
const tabs = [...inspector.querySelectorAll("[role=tab]")];
const [eventTab, filesTab] = ["event", "files"].map((name) => document.getElementById(`inspect-${name}`));
const panels = new Map(tabs.map((tab) => [tab, addPanel(tab)]));
const query = new URLSearchParams({
  event: new URLSearchParams(location.search).get("event") ?? "",
  thread: inspector.dataset.thread,
  only: inspector.dataset.thread,
});

let current = tabs.find((tab) => tab.ariaSelected === "true");
let isInView = false;
let isStale = true;
let busy = null; // Aborts the load under way, and the pause after it.
let jumpedTo = null;

function addPanel(tab) {
  const panel = document.createElement("div");
  Object.assign(panel, { id: `${tab.id}-panel`, role: "tabpanel", tabIndex: 0 });
  panel.setAttribute("aria-labelledby", tab.id);
  tab.setAttribute("aria-controls", panel.id);
  return inspector.appendChild(panel);
}

function show(tab) {
  if (tab !== current || tab === eventTab) inspector.parentElement.scrollTop = 0;
  current = tab;
  for (const [each, panel] of panels) {
    each.ariaSelected = each === tab;
    each.tabIndex = each === tab ? 0 : -1;
    panel.hidden = each !== tab;
  }
  busy?.abort();
  busy = null;
  isStale = true;
  refresh();
}

async function refresh() {
  if (busy || !isStale || !isInView || document.hidden) return;
  const { signal } = (busy = new AbortController());
  const began = performance.now();
  isStale = false;
  const html = await load(current, signal).catch(() => null);
  if (signal.aborted) return;
  problem.hidden = html !== null;
  if (html === null) isStale = true;
  else draw(panels.get(current), html);

  const shortest = current === filesTab ? FILES_PAUSE_MS : PAUSE_MS;
  const pause = Math.max(shortest, (performance.now() - began) * PAUSE_PER_LOAD_TIME);
  await new Promise((resolve) => setTimeout(resolve, Math.min(pause, TIMEOUT_MS)));
  if (signal.aborted) return;
  busy = null;
  refresh();
}

async function load(tab, aborted) {
  const signal = AbortSignal.any([aborted, AbortSignal.timeout(TIMEOUT_MS)]);
  // A redirect would lead to the sign-in page.
  const response = await fetch(`${tab.dataset.address}?${query}`, { signal, redirect: "error" });
  return response.ok ? response.text() : null;
}

function draw(panel, html) {
  const fresh = panel.cloneNode();
  fresh.innerHTML = html;
  writeTimes(fresh);
  morph(panel, fresh);
}

inspector.addEventListener("click", (click) => {
  const tab = click.target.closest("[role=tab]");
  const link = click.target.closest("[data-jump]");
  if (tab || click.target.closest("[data-refresh]")) show(tab ?? current);
  if (link && !click.ctrlKey && !click.metaKey && !click.shiftKey) {
    click.preventDefault();
    jumpedTo = link.dataset.jump;
    document.dispatchEvent(new CustomEvent("threadboard:jump", { detail: { eventId: jumpedTo } }));
  }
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
  query.set("event", eventId);
  query.set("thread", threadId ?? "");
  // Following a link of ours must not take away the table that holds it.
  show(eventId === jumpedTo ? current : eventTab);
  jumpedTo = null;
});

document.addEventListener("threadboard:changed", () => {
  isStale = true;
  refresh();
});

document.addEventListener("visibilitychange", refresh);

new IntersectionObserver((entries) => {
  isInView = entries.at(-1).isIntersecting;
  refresh();
}).observe(inspector);

show(query.get("event") ? eventTab : current);
