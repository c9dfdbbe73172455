// Repeats the inbox's count in the tab's title.

const prefix = () => document.getElementById("inbox-count").dataset.titlePrefix;
const title = document.title.slice(prefix().length);

document.addEventListener("threadboard:afterUpdate", () => (document.title = prefix() + title));
