from playwright.sync_api import expect

from tests.browser.acting import sign_in, visit
from tests.support.events import blocks


def use_tool(sim, session_id, name, given, output, is_error=False):
    call = sim.emit(
        session_id, {"type": "agent.tool_use", "name": name, "input": given, "evaluated_permission": "allow"}
    )
    result = {"type": "agent.tool_result", "tool_use_id": call, "content": blocks(output), "is_error": is_error}
    sim.emit(session_id, result)
    return call


def test_identical_failures_are_one_row_also_live_and_links_to_them_work(sim, page, session_id):
    visit(page, f"/sessions/{session_id}/")
    make = {"command": "make"}
    calls = [use_tool(sim, session_id, "bash", make, f"Failed after {number}s", True) for number in range(25)]
    rows, button = page.locator(".tool-call:visible"), page.locator(".repeats:visible")
    expect(button).to_have_text("The same failure 25 times · Show all")
    expect(rows).to_have_count(1)
    button.click()
    expect(rows).to_have_count(25)
    button.click()
    use_tool(sim, session_id, "bash", make, "Built")
    expect(page.locator(".tool-call:visible", has_text="Done")).to_have_count(1)
    expect(rows).to_have_count(2)
    visit(page, f"/sessions/{session_id}/?event={calls[12]}")
    expect(page.locator(f"[data-own-target][data-event-id={calls[12]}]")).to_be_in_viewport()
    page.get_by_role("link", name="25 errors").click()
    expect(page.locator(f"[data-own-target][data-event-id={calls[0]}]")).to_be_in_viewport()


def test_the_summary_loads_diffs_and_keeps_up_with_the_session(sim, page, session_id):
    use_tool(sim, session_id, "edit", {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 2"}, "Edited")
    visit(page, f"/sessions/{session_id}/?summary")
    page.locator("#summary-files summary").click()
    expect(page.locator("#summary .diff ins")).to_have_text("x = 2")
    sim.emit(session_id, {"type": "agent.message", "content": blocks("It is fixed")})
    expect(page.locator("#summary-answer")).to_contain_text("It is fixed")
    expect(page.locator("#summary .diff ins")).to_be_visible()


def test_the_day_changes_at_the_readers_midnight_also_between_pages(sim, new_profile, server, session_id):
    def say(stamp):
        sim.emit(session_id, {"type": "agent.message", "content": blocks(stamp), "processed_at": stamp})

    page = sign_in(new_profile(base_url=server.url, timezone_id="Asia/Tokyo", locale="en-US").new_page())
    visit(page, f"/sessions/{session_id}/")
    say("2090-03-01T14:59:00Z")
    for second in range(50):
        say(f"2090-03-01T15:00:{second:02}Z")
    say("2090-03-02T00:01:00Z")
    marked = page.locator(".row", has=page.locator(".day", has_text="March 2, 2090"))
    for _ in ("live", "loaded"):
        expect(page.locator("#trace")).to_contain_text("2090-03-02T00:01")
        page.evaluate("scrollTo(0, 0)")
        expect(page.locator("#trace")).to_contain_text("2090-03-01T14:59")
        expect(marked).to_contain_text("2090-03-01T15:00:00Z")
        visit(page, f"/sessions/{session_id}/")
