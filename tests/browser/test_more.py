from playwright.sync_api import expect

from tests.browser.acting import button, card, visit
from tests.support.waiting import until


def test_after_approve_and_allow_the_next_such_call_needs_nobody(sim, page, session_id):
    first = sim.ask(session_id, input={"command": "cd /w && pytest -q"})
    asking = card(visit(page, "/"), first)
    place = button(asking, "Approve").bounding_box()
    button(asking, "More").click()
    page.mouse.click(place["x"] + 5, place["y"] + 5)  # Closes the dialog, and approves nothing.
    button(asking, "More").click()
    expect(asking).to_contain_text("pytest *")
    button(asking, "Approve and allow for this session").click(click_count=2)
    expect(page.get_by_text("2 rules saved.")).to_be_visible()
    expect(asking).to_contain_text("Approved by approver")

    second = sim.ask(session_id, input={"command": "cd /w/api && pytest -x tests"})
    until(lambda: sim.replies(session_id, second))
    assert [reply["result"] for call in (first, second) for reply in sim.replies(session_id, call)] == ["allow"] * 2


def test_the_reason_reaches_the_agent_before_the_interrupt_even_behind_another_call(sim, page, session_id):
    sim.ask(session_id, input={"command": "make"})
    call_id = sim.ask(session_id, input={"command": "rm -rf /"})
    asking = card(visit(page, "/"), call_id)
    asking.get_by_label("Reason").fill("Wrong folder")
    button(asking, "More").click()
    expect(button(asking, "Approve and allow for this session")).to_be_visible()
    button(asking, "Deny and interrupt").click(click_count=2)
    expect(page.get_by_text("Interrupt sent.")).to_be_visible()

    def sent():
        return [each for each in sim.log(session_id) if each["type"] in ("user.tool_confirmation", "user.interrupt")]

    until(lambda: len(sent()) >= 3)
    _, denial, interrupt = sent()
    assert (denial["deny_message"], interrupt["type"]) == ("Wrong folder", "user.interrupt")
    expect(asking).to_contain_text("Denied by approver")
