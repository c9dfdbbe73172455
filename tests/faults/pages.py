"""Pages that stay open in Chromium throughout, and their comparison with a fresh load."""

import re
from collections import Counter
from difflib import unified_diff

from tests.browser.acting import sign_in, visit
from tests.support.waiting import until

# A time stands for its moment, since its words tick.
_READ = """rows => rows.map(row => {
  const copy = row.cloneNode(true);
  for (const time of copy.querySelectorAll("time")) time.textContent = time.dateTime;
  for (const hidden of copy.querySelectorAll("[hidden]")) hidden.remove();
  return `${row.id}: ${copy.textContent.replace(/\\s+/g, " ").trim()}`;
})"""

_CALL_ROW = re.compile(r"row-\d+: \S+ \w+(?=.*make step-)")
_OF_A_CALL = re.compile(
    r"make step-\d+|(?:Approved|Denied|Answered) (?:by|outside) [A-Z]?[a-z]+|on call \d+|Done|Failed"
)


class OpenPages:
    def __init__(self, profile, session_id):
        self._profile = profile
        self._fresh = sign_in(profile.new_page())
        self._errors = []
        self.compared = Counter()
        profile.on("weberror", lambda error: self._errors.append(f"A script failed: {error.error}"))
        session = f"/sessions/{session_id}/"
        until(lambda: profile.request.get(session).ok, timeout=60, every=0.2)
        self._rows = {
            "/": "#queue > li, #cards .card, #cards .identical",
            "/sessions/": "#sessions > tr",
            session: "#session-header, li[data-speaker][id^=thread-], #trace > li",
        }
        self._pages = {address: visit(profile.new_page(), address) for address in self._rows}
        for page in self._pages.values():
            page.evaluate("window.neverReloaded = true")

    def differences(self):
        yield from self._errors
        for address, page in self._pages.items():
            if not page.evaluate("window.neverReloaded && document.documentElement.dataset.connection === 'online'"):
                yield f"The open page {address} is offline or was reloaded"
            fresh, held = (self._read(each, self._rows[address]) for each in (visit(self._fresh, address), page))
            self.compared[f"rows of {address}"] = len(fresh)
            if held != fresh or not fresh:
                lines = unified_diff(fresh, held, "fresh", "open", n=0, lineterm="")
                yield "\n".join([f"The open page {address} differs from a fresh load:", *lines])

    def _read(self, page, rows):
        """An open inbox keeps answered cards until they are cleared, and a transcript loads only its end."""
        page.evaluate("document.getElementById('clear-answered')?.click()")
        load_earlier = "() => (document.querySelector('#earlier:not([hidden]) a') ?? {click: () => true}).click()"
        until(lambda: page.evaluate(load_earlier), timeout=60, every=0.2)
        read = [_comparable(row) for row in page.locator(rows).evaluate_all(_READ)]
        # An open inbox adds a card at its end, so that no button moves. Its queue is what keeps the order.
        cards = [row for row in read if row.startswith(("card-", "identical-"))]
        return [row for row in read if row not in cards] + sorted(cards)


def _comparable(row):
    """An open transcript keeps an answered call as a card, where a fresh one has a line. Both say this much."""
    start = _CALL_ROW.match(row)
    if start and "Answered " in row:
        row = re.sub(r"on call \d+", "", row)  # A card shows the typed result, and a line only once it is opened.
    return " ".join([start[0], *_OF_A_CALL.findall(row)]) if start else row
