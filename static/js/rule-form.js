// The rule form works without this. Its end time is then in UTC.

const form = document.querySelector(".rule-form");
const { until, offset } = form.elements;
const isoTime = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 16);
const offsetMs = (date) => -date.getTimezoneOffset() * 60_000;

const end = Date.parse(until.defaultValue + offset.value);
if (until.defaultValue && end) until.defaultValue = isoTime(end + offsetMs(new Date(end)));

// Send the offset of the chosen day, which daylight saving can make differ from today's.
form.addEventListener("submit", () => {
  const chosen = offsetMs(until.value ? new Date(until.value) : new Date()) || 0;
  offset.value = (chosen < 0 ? "-" : "+") + isoTime(Math.abs(chosen)).slice(11);
});

form.addEventListener("input", () => {
  form.elements.save?.removeAttribute("formaction");
  form.elements.save?.replaceChildren("Test again before saving");
});
