// Dragging, pinching and the wheel. A plain vertical wheel or swipe is left to the browser.

const DRAG_THRESHOLD = 4;

export function listenForGestures(canvas, { pan, zoom, point, pick }) {
  const pressed = new Map();
  let hasDragged = false;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    hasDragged = pressed.size > 0;
    pressed.set(event.pointerId, event.offsetX);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ pointerId, offsetX: x, offsetY: y }) => {
    if (!pressed.has(pointerId)) return point({ x, y });
    const before = pressed.get(pointerId);
    if (!hasDragged && Math.abs(x - before) < DRAG_THRESHOLD) return;
    hasDragged = true;
    pressed.set(pointerId, x);
    const other = [...pressed].find(([id]) => id !== pointerId)?.[1];
    const spread = (from) => Math.max(20, Math.abs(from - other));
    if (other === undefined) pan(x - before);
    else zoom(spread(x) / spread(before), other);
  });
  canvas.addEventListener("lostpointercapture", (event) => pressed.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => point(null));
  canvas.addEventListener("click", (event) => hasDragged || pick({ x: event.offsetX, y: event.offsetY }));
  canvas.addEventListener(
    "wheel",
    (event) => {
      // A touchpad's pinch arrives as Ctrl + wheel.
      if (event.ctrlKey || event.metaKey) zoom(Math.exp(-Math.max(-50, Math.min(50, event.deltaY)) / 100), event.offsetX);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(-event.deltaX);
      else return;
      event.preventDefault();
    },
    { passive: false },
  );
}
