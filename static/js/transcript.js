// The session page's transcript. It tells the timeline and the inspector what happens through events on `document`.

import { cursor } from "./socket.js";
import "./transcript/window.js";
import "./transcript/previews.js"; // Before following.js, which scrolls to the end of what this adds.
import "./transcript/following.js";
import "./transcript/navigation.js";
import "./transcript/find.js";
import "./transcript/picker.js";

let change = cursor();
document.addEventListener("threadboard:afterUpdate", () => {
  if (cursor() === change) return;
  change = cursor();
  document.dispatchEvent(new CustomEvent("threadboard:changed", { detail: { change } }));
});
