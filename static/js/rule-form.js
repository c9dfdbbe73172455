// The rule form works without this: its end time is then in UTC, and each test adds a row for another condition.

const form = document.getElementById("rule-form");
const { until, offset } = form.elements;
const conditions = document.getElementById("conditions");
const emptyRow = conditions.lastElementChild.cloneNode(true);
const save = document.getElementById("save");
const MINUTE_MS = 60000;

// The offset is that of the chosen day, which may lie beyond a change of the clocks.
function noteOffset() {
  if (!until.value) return;
  const minutes = -new Date(until.value).getTimezoneOffset();
  offset.value = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * MINUTE_MS).toISOString().slice(11, 16);
}

const end = new Date(until.defaultValue + offset.value);
if (until.defaultValue && !Number.isNaN(end.getTime())) {
  until.value = new Date(end - end.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16);
}
document.getElementById("zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
form.addEventListener("submit", noteOffset);

form.addEventListener("input", ({ target }) => {
  if (conditions.lastElementChild.contains(target)) conditions.append(emptyRow.cloneNode(true));
  if (save) Object.assign(save, { name: "", textContent: "Test again before saving" });
});
