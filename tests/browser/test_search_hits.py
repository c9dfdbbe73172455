"""A search hit, and a match of Find, open with the match marked and in view."""

import pytest
from playwright.sync_api import expect

from tests.browser.acting import visit
from tests.browser.test_reviewing import use_tool
from tests.browser.test_watching import say
from tests.support.events import blocks
from tests.support.waiting import until

IS_IN_VIEW = """(text) => [...CSS.highlights.get("found") ?? []].some((range) => {
  const { left, top, height } = range.getBoundingClientRect();
  const atMatch = document.elementFromPoint(left + 1, top + height / 2);
  const body = atMatch?.closest(".body");
  return String(range) === text && body?.contains(range.endContainer) && body.offsetHeight > innerHeight;
})"""


@pytest.fixture(autouse=True)
def _events(sim, page, session_id):
    output = [f"line {number} {'.' * 100}" for number in range(400)]
    output[300] = "\x1b[31mcalculateShippingTax overflowed\x1b[0m"
    called = {"type": "agent.tool_use", "name": "bash", "input": {"command": "grep -r ShippingTax ."}}
    call_id = sim.emit(session_id, called | {"evaluated_permission": "allow"})
    sim.emit(session_id, {"type": "agent.tool_result", "tool_use_id": call_id, "content": blocks("\n".join(output))})
    say(sim, session_id, "\n\n".join(["Nothing yet."] * 500 + ["The **final verdict** is in."] + ["More."] * 50))
    until(lambda: "<mark>" in page.request.get(f"/sessions/{session_id}/matches/?q=verdict").text())


@pytest.mark.parametrize(("typed", "marked"), [("shippingtax", "ShippingTax"), ('"the final"', "The final")])
def test_a_hit_opens_at_its_match_in_the_clipped_part_of_a_text(page, session_id, typed, marked):
    visit(page, f"/sessions/?q={typed}")
    page.locator(f".hits a[href*='{session_id}']").last.click()
    page.wait_for_function(IS_IN_VIEW, arg=marked)
    page.reload()
    page.wait_for_function(IS_IN_VIEW, arg=marked)


def test_a_hit_and_a_match_unfold_their_repeated_failure(sim, page, session_id):
    calls = [use_tool(sim, session_id, "bash", {"command": "make"}, f"Gave up after {n}00s", True) for n in range(5)]
    until(lambda: "<mark>" in page.request.get(f"/sessions/{session_id}/matches/?q=300s").text())
    opened = page.locator(f"[data-own-target][data-event-id={calls[3]}]")
    visit(page, "/sessions/?q=300s").locator(f".hits a[href*='{session_id}']").click()
    expect(opened.get_by_text("after 300s").last).to_be_in_viewport()
    visit(page, f"/sessions/{session_id}/")
    expect(page.locator(".repeats:visible")).to_contain_text("Show all")
    page.get_by_label("Find in this transcript").fill("300s")
    page.keyboard.press("Enter")
    expect(opened.get_by_text("after 300s").last).to_be_in_viewport()


def test_find_opens_a_call_at_the_match_in_its_result(page, session_id):
    visit(page, f"/sessions/{session_id}/")
    page.get_by_label("Find in this transcript").fill("TAX OVER")
    page.keyboard.press("Enter")
    page.wait_for_function(IS_IN_VIEW, arg="Tax over")
