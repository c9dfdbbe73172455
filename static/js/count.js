// Repeats the inbox's count in the tab's title, which a response may have replaced.

const prefix = () => document.getElementById("inbox-count").dataset.titlePrefix;
let shown = prefix();

document.addEventListener("threadboard:afterUpdate", () => {
  const title = document.title.slice(document.title.startsWith(shown) ? shown.length : 0);
  shown = prefix();
  document.title = shown + title;
});
