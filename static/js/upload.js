// Refuses too large an upload before it is sent, because the server can only cut it off.

document.getElementById("id_uploads").addEventListener("change", ({ target: input }) => {
  const { maxBytes, maxFiles } = input.form.dataset;
  const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
  const fits = input.files.length <= Number(maxFiles) && bytes <= Number(maxBytes);
  input.setCustomValidity(fits ? "" : `Choose up to ${maxFiles} files and ${maxBytes / 2 ** 20} MiB at a time.`);
  input.reportValidity();
});
