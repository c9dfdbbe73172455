// Shows text as a model writes it. Previews live apart from the rows, so one can never overwrite a stored event.

import { steadily } from "../steady.js";
import { isFollowing, scrollToEnd } from "./following.js";
import { opening } from "./navigation.js";
import { speakerOf } from "./picker.js";
import { trace } from "./window.js";

const MAX_CHARACTERS = 20000;
const MAX_REMEMBERED = 500;
// In case the event that would end a preview is never heard of.
const ABANDONED_MS = 60000;

const list = document.getElementById("previews");
const open = new Map();
const stored = new Set();

export function showPreviews({ previews = [], written = [], rested = [], burst = 0 }) {
  written.forEach((eventId) => stored.add(eventId));
  for (const eventId of stored) if (stored.size > MAX_REMEMBERED) stored.delete(eventId);
  if (!previews.length && !open.size) return;

  const wasFollowing = isFollowing();
  steadily(() => {
    previews.filter(isWanted).forEach(append);
    for (const [eventId, { row, threadId }] of open) {
      if (stored.has(eventId)) discard(eventId);
      // Its text is kept, since the end may be that of the request before, stored after this one began.
      else if (burst || rested.includes(threadId)) row.remove();
    }
  });
  if (wasFollowing && previews.length) scrollToEnd();
}

function isWanted({ event_id: eventId, thread_id: threadId }) {
  if (stored.has(eventId) || (opening.threads && !opening.threads.includes(threadId))) return false;
  return open.has(eventId) || ![...trace.children].some(({ dataset }) => dataset.eventId === eventId);
}

function append({ event_id: eventId, thread_id: threadId, index, text }) {
  if (!open.has(eventId)) {
    const row = document.getElementById("preview").content.firstElementChild.cloneNode(true);
    open.set(eventId, { row, threadId, index, text: "" });
  }
  const preview = open.get(eventId);
  const { row } = preview;
  preview.text = (preview.text + (index === preview.index ? "" : "\n\n") + text).slice(0, MAX_CHARACTERS);
  preview.index = index;
  clearTimeout(preview.timer);
  preview.timer = setTimeout(discard, ABANDONED_MS, eventId);

  const { name, colour, initial } = speakerOf(threadId) ?? { name: "Subagent", colour: 0, initial: "S" };
  row.querySelector(".speaker").className = `speaker colour-${colour}`;
  row.querySelector(".avatar").dataset.initial = initial;
  row.querySelector("bdi").textContent = name;
  row.querySelector(".preview-text").textContent = preview.text.replace(/\p{Bidi_Control}/gu, spellOut);
  if (!row.isConnected) list.append(row);
}

function spellOut(character) {
  return `[U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}]`;
}

function discard(eventId) {
  const { row, timer } = open.get(eventId);
  clearTimeout(timer);
  row.remove();
  open.delete(eventId);
}
