import pytest
from playwright.sync_api import expect

from tests.browser.acting import button, card


@pytest.mark.parametrize("is_cleared", [False, True])
def test_a_card_that_an_early_idle_event_closed_can_be_answered_once_it_is_listed(sim, page, session_id, is_cleared):
    call_id = sim.ask(session_id, sim.spawn_thread(session_id, "reviewer"))
    expect(button(card(page, call_id), "Approve")).to_be_enabled()
    sim.emit(session_id, {"type": "session.status_idle", "stop_reason": {"type": "end_turn"}})
    expect(card(page, call_id)).to_contain_text("Closed without an answer")
    if is_cleared:
        button(page, "Clear answered").click()
    listing = {"type": "requires_action", "event_ids": [call_id]}
    sim.emit(session_id, {"type": "session.status_idle", "stop_reason": listing})
    button(card(page, call_id), "Approve").click()
    expect(card(page, call_id)).to_contain_text("Approved by approver")
