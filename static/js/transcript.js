// The session page's transcript. It tells the lanes and the inspector what happens through events on `document`.

import { startFinding } from "./transcript/find.js";
import { announceBurst, startFollowing } from "./transcript/following.js";
import { startNavigating } from "./transcript/navigation.js";
import { startPicker, watchNames } from "./transcript/picker.js";
import { showPreviews } from "./transcript/previews.js";
import { drawAfresh, startPaging } from "./transcript/window.js";

// Returns what takes each of the trace's frames, once its patches are applied.
export function openTrace() {
  const opening = JSON.parse(document.getElementById("trace").dataset.opening);
  let change = JSON.parse(opening.hello).cursor;
  startFollowing();
  startNavigating(opening);
  startPaging();
  startFinding();
  startPicker();
  watchNames(drawAfresh);

  return ({ notes = {}, cursor = change }) => {
    showPreviews(notes);
    if (notes.burst) announceBurst(notes.burst);
    if (cursor === change) return;
    change = cursor;
    document.dispatchEvent(new CustomEvent("threadboard:changed", { detail: { change } }));
  };
}
