// Joins the pieces of text that a model is writing. Previews are not rows, so one can never overwrite a stored event.

import { steadily } from "../steady.js";
import { loaded, rowOf } from "./window.js";

const MAX_CHARACTERS = 20000;
const ABANDONED_MS = 60000; // In case the event that would end a preview never comes.

const [list, notes, template] = ["previews", "notes", "preview"].map((id) => document.getElementById(id));
const previews = new Map();

const isShown = (threadId) => JSON.parse(loaded.dataset.threads)?.includes(threadId) ?? true;

document.addEventListener("threadboard:afterUpdate", () => {
  if (!notes.firstChild && !previews.size) return;
  steadily(() => {
    for (const note of [...notes.children]) {
      const { eventId, stopped, burst } = note.dataset;
      if (eventId) append(note);
      // The text is kept, since the stop may be that of the model request before, stored after this one began.
      for (const { row, threadId } of previews.values()) if (burst || stopped === threadId) row.remove();
      note.remove();
    }
    for (const [eventId, { threadId }] of previews) if (rowOf(eventId) || !isShown(threadId)) discard(eventId);
  });
});

function append({ dataset: { eventId, threadId, index }, childNodes }) {
  const preview = previews.get(eventId) ?? { row: template.content.firstElementChild.cloneNode(true), threadId, index };
  const { row, timer } = preview;
  clearTimeout(timer);
  previews.set(eventId, { ...preview, index, timer: setTimeout(discard, ABANDONED_MS, eventId) });

  const text = row.querySelector(".preview-text");
  if (text.textContent.length < MAX_CHARACTERS) text.append(index === preview.index ? "" : "\n\n", ...childNodes);
  text.normalize();
  const speaker = [...document.querySelectorAll("[data-speaker]")].find(({ dataset }) => dataset.speaker === threadId);
  const { name, colour, initial } = speaker?.dataset ?? { name: "Subagent", colour: 0, initial: "S" };
  row.querySelector(".speaker").className = `speaker colour-${colour}`;
  row.querySelector(".avatar").dataset.initial = initial;
  row.querySelector("bdi").textContent = name;
  if (!row.isConnected) list.append(row);
}

function discard(eventId) {
  const { row, timer } = previews.get(eventId);
  clearTimeout(timer);
  row.remove();
  previews.delete(eventId);
}
