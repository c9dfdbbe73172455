from playwright.sync_api import expect

from tests.browser.acting import button, card


def test_a_decision_that_the_key_cannot_deliver_is_withdrawn_and_made_anew(sim, page, session_id):
    call_id = sim.ask(session_id)
    asked = card(page, call_id)
    expect(asked).to_be_visible()
    sim.faults.refuse(401, times=None, path=f"{session_id}/events$")
    button(asked, "Approve").click()
    expect(asked).to_contain_text("The API refused the key")
    button(asked, "Withdraw").click()
    expect(button(asked, "Deny")).to_be_visible()
    sim.faults.clear()
    button(asked, "Deny").click()
    expect(asked).to_contain_text("Denied by approver")
    assert [reply["result"] for reply in sim.replies(session_id, call_id)] == ["deny"]
