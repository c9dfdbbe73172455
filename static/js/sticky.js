// Sticky parts sit below one another, and their heights change: with a banner, with the lanes, with wrapping.
for (const part of document.querySelectorAll("#top, #deck, #toolbar, #steering")) {
  const measure = () => {
    const height = getComputedStyle(part).position === "sticky" ? part.offsetHeight : 0;
    document.documentElement.style.setProperty(`--${part.id}`, `${height}px`);
  };
  new ResizeObserver(measure).observe(part);
  addEventListener("resize", measure);
  measure();
}
