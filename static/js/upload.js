// Refuses too much before it is sent: the server can only cut such an upload off.

const input = document.getElementById("files");
const mostBytes = Number(input.dataset.mostBytes);
const mostFiles = Number(input.dataset.mostFiles);

function problem(files) {
  if (files.length > mostFiles) return `Choose up to ${mostFiles} files at a time.`;
  if (files.reduce((bytes, file) => bytes + file.size, 0) <= mostBytes) return "";
  return `That is over the limit of ${mostBytes / 2 ** 20} MiB. Choose fewer files, or use threadboard import_session.`;
}

input.addEventListener("change", () => {
  input.setCustomValidity(problem([...input.files]));
  input.reportValidity();
});
