// The lanes' labels: links to the threads, and buttons that expand a group. Each is kept, so that it keeps the focus.

import { mostUrgent, mostUrgentFirst, sumOf } from "./record.js";
import { summary } from "./words.js";

export function showLabels(root, rows) {
  const list = root.querySelector(".timeline-labels");
  const items = new Map([...list.children].map((item) => [item.dataset.id, item]));
  const wanted = new Set(rows.map((row) => row.id));
  for (const [id, item] of items) if (!wanted.has(id)) item.remove();
  let next = list.firstElementChild;
  for (const row of rows) {
    const item = items.get(row.id) ?? create(root, row);
    if (item === next) next = item.nextElementSibling;
    else list.insertBefore(item, next);
    fill(item.firstElementChild, row);
  }
}

/** How many threads are in each state, the most urgent first. */
export function showCounts(root, lanes) {
  const urgent = mostUrgentFirst(lanes);
  const counts = [...Map.groupBy(urgent, (lane) => lane.state.toLowerCase())];
  write(root.querySelector(".timeline-counts"), counts.map(([state, alike]) => `${alike.length} ${state}`).join(" · "));
}

function create(root, row) {
  const template = root.querySelector(`[data-label=${row.group ? "group" : "lane"}]`);
  const item = template.content.firstElementChild.cloneNode(true);
  item.dataset.id = row.id;
  return item;
}

function fill(label, { lane, lanes, group, isExpanded }) {
  const [avatar, name, state, cost, spoken] = label.children;
  const shown = mostUrgent(lanes);
  const totals = summary(sumOf(lanes));
  if (group) {
    const alike = lanes.filter((each) => each.state === shown.state).length;
    write(name, `${group.name} (${lanes.length})`);
    write(state, alike < lanes.length ? `${alike} ${shown.state.toLowerCase()}` : shown.state);
    label.dataset.group = group.key;
    label.ariaExpanded = isExpanded;
  } else {
    write(name, lane.name);
    write(state, lane.doing);
    write(cost, lane.cost);
    avatar.dataset.initial = lane.initial;
    label.href = lane.url;
    label.className = `colour-${lane.colour}${lane.group ? " member" : ""}`;
    label.ariaCurrent = lane.isCurrent ? "page" : null;
  }
  state.className = `state ${shown.tone}`;
  write(spoken, totals);
  const spent = cost.textContent.replace(/^~(.*)/, "$1, an estimate");
  label.title = [name.textContent, state.textContent, spent, totals].filter(Boolean).join("\n");
}

export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
