// The server draws and removes the previews of what models are writing, but sends each piece of text only once.

const list = document.getElementById("previews");

document.addEventListener("threadboard:beforeUpdate", ({ detail: { swaps } }) => {
  for (const { element } of swaps.filter(({ target }) => target === list)) {
    const text = element.querySelector(".preview-text");
    text.prepend(...(document.getElementById(text.id)?.cloneNode(true).children ?? []));
  }
});
// The style sheet times the silence after a preview's last piece.
list.addEventListener("animationend", ({ target }) => target.closest(".preview").remove());
