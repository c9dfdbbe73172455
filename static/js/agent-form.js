const addServer = document.getElementById("add-server");

addServer.addEventListener("click", () => {
  const row = addServer.previousElementSibling.cloneNode(true);
  for (const input of row.querySelectorAll("input")) input.value = "";
  addServer.before(row);
  row.querySelector("input").focus();
});
