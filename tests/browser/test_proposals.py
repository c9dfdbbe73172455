"""A custom tool's result that needs two approvals."""

import pytest
from playwright.sync_api import expect

from tests.browser.acting import answer, card, visit
from tests.support.waiting import until


@pytest.fixture(scope="module")
def propose(server):
    for name in ("dev1", "dev2"):
        server.add_user(name, "admin")
    with server.api("dev1") as dev1, server.api("dev2") as dev2:
        dev1.post("/rules", json={"name": "Two", "action": "ask", "tool": "refund", "approvals": 2}).raise_for_status()

        def propose(name, session_id, call_id, text):
            api = dev1 if name == "dev1" else dev2
            api.post(f"/sessions/{session_id}/requests/{call_id}/result", json={"text": text}).raise_for_status()

        yield propose


@pytest.fixture
def call_id(propose, sim, page, session_id):
    call_id = sim.ask(session_id, name="refund", kind="custom", permission="allow")
    expect(card(visit(page, "/"), call_id)).to_contain_text("0 of 2 approvals")
    return call_id


def test_someone_who_has_typed_sees_the_proposal_and_can_approve_it(propose, sim, page, session_id, call_id):
    waiting = card(page, call_id)
    waiting.get_by_label("Result", exact=True).fill("Refund nothing")
    propose("dev1", session_id, call_id, "Refund $10")
    expect(waiting).to_contain_text("Refund $10", use_inner_text=True)
    expect(waiting.get_by_label("Result", exact=True)).to_have_value("Refund nothing")
    answer(waiting, "Approve this result")
    until(lambda: "Refund $10" in str(sim.log(session_id)))


def test_a_proposal_that_was_replaced_under_the_reader_is_not_approved_unread(propose, sim, page, session_id, call_id):
    waiting = card(page, call_id)
    for name, text in (("dev1", "Refund $10"), ("dev2", "Refund $9,000")):
        propose(name, session_id, call_id, text)
        expect(waiting).to_contain_text(text)
    answer(waiting, "Approve this result")
    expect(waiting.get_by_role("alert")).to_contain_text("The proposed result has changed")
    expect(page.locator("[data-own-sending]")).to_have_count(0)
    answer(waiting, "Approve this result")
    until(lambda: "Refund $9,000" in str(sim.log(session_id)))
