// Repeats the inbox's count in the tab's title and, when it rises, to screen readers.

const read = () => Number(document.getElementById("inbox-count").dataset.count);

let shown = read();
const title = shown ? document.title.replace(/^\(\d+\) /, "") : document.title;

document.addEventListener("threadboard:afterUpdate", () => {
  const count = read();
  if (count === shown) return;
  document.title = count ? `(${count}) ${title}` : title;
  if (count > shown) document.getElementById("spoken").textContent = `${count} waiting in the inbox`;
  shown = count;
});
