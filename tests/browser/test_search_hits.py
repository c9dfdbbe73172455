"""A search hit, and a match of Find, open with the match marked and in view."""

import pytest

from tests.browser.acting import visit
from tests.store.search.test_search import index_all
from tests.support.events import call, message, result, store

IS_IN_VIEW = """(text) => [...CSS.highlights.get("found") ?? []].some((range) => {
  const { left, top, height } = range.getBoundingClientRect();
  const atMatch = document.elementFromPoint(left + 1, top + height / 2);
  return String(range) === text && atMatch?.closest(".body")?.contains(range.endContainer);
})"""


@pytest.fixture(autouse=True)
def _session(page):
    output = [f"line {number} {'.' * 100}" for number in range(400)]
    output[300] = "\x1b[31mcalculateShipping\x1b[0mTax overflowed"
    called = call("bash", {"command": "grep -r ShippingTax ."})
    long_message = message("\n\n".join(["Nothing yet."] * 500 + ["The **final verdict** is in."] + ["More."] * 50))
    store("sesn_1", message(), called, result(called, "\n".join(output)), long_message, message())
    index_all()


@pytest.mark.parametrize(("typed", "marked"), [("shippingtax", "ShippingTax"), ('"the final"', "The final")])
def test_a_hit_opens_at_its_match_in_the_clipped_part_of_a_text(page, typed, marked):
    visit(page, f"/sessions/?q={typed}")
    page.locator(".hits a").last.click()
    page.wait_for_function(IS_IN_VIEW, arg=marked)


def test_find_opens_a_call_at_the_match_in_its_result(page):
    visit(page, "/sessions/sesn_1/")
    page.get_by_label("Find in this transcript").fill("TAX OVER")
    page.keyboard.press("Enter")
    page.wait_for_function(IS_IN_VIEW, arg="Tax over")
