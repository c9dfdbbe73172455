from playwright.sync_api import expect

from tests.browser.acting import visit
from tests.support.events import blocks


def test_a_tool_row_loads_when_opened_and_takes_in_a_later_result(sim, page, session_id):
    change = {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 2"}
    call = sim.emit(
        session_id, {"type": "agent.tool_use", "name": "edit", "input": change, "evaluated_permission": "allow"}
    )
    visit(page, f"/sessions/{session_id}/")
    expect(page.locator(".call .loading")).to_have_count(1)
    page.locator(".call summary").click()
    expect(page.locator(".diff ins")).to_have_text("x = 2")
    sim.emit(session_id, {"type": "agent.tool_result", "tool_use_id": call, "content": blocks("Edited a.py")})
    expect(page.locator(".call-detail")).to_contain_text("Edited a.py")
    expect(page.locator(".diff del")).to_have_text("x = 1")
