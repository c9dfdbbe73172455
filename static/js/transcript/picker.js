// The list of threads, which is also where the page learns their names.

import { trace } from "./window.js";

const speakers = () => [...document.querySelectorAll("#session-header, #threads > [data-speaker]")];

export const speakerOf = (threadId) => speakers().find(({ dataset }) => dataset.speaker === threadId)?.dataset;

export function startPicker() {
  const picker = document.getElementById("picker");
  picker.addEventListener("input", ({ target }) => {
    for (const item of picker.querySelectorAll("li")) {
      item.toggleAttribute("data-own-hidden", !item.textContent.toLowerCase().includes(target.value.toLowerCase()));
    }
  });
  picker.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    picker.open = false;
    picker.firstElementChild.focus();
  });
  document.addEventListener("click", ({ target }) => (picker.open &&= picker.contains(target)));
}

// A row may be drawn before anything says which agent its thread runs.
export function watchNames(onStaleRows) {
  const names = () => new Map(speakers().map(({ id, dataset }) => [id, { name: dataset.name, thread: dataset.speaker }]));
  let [known, drawn] = [names(), []];
  document.addEventListener("patching", () => (drawn = [...trace.children]));
  document.addEventListener("patched", () => {
    const before = known;
    known = names();
    const isStale = ([id, { name, thread }]) =>
      before.has(id) ? before.get(id).name !== name : thread && drawn.some(({ dataset }) => dataset.threadId === thread);
    if ([...known].some(isStale)) onStaleRows();
  });
}
