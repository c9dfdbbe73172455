"""Whose answer the log holds. The API's answers name nobody."""

import pytest

from dashboard.actions import decisions
from dashboard.store.approvals import deliveries
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Session, ToolRequest
from tests.support.events import ask, confirm, store

S, OUTSIDE = "sesn_1", "outside Threadboard"


@pytest.fixture
def asked(db):
    store(S, asked := ask())
    Session.objects.update(follower="us")
    return asked


def start_sending(asked, name, result="allow", reason=""):
    decisions.decide(Actor("user", name, role="admin"), S, asked["id"], result, reason)
    [decision] = deliveries.outstanding("us")
    assert deliveries.begin(decision, "us")
    return decision


def come_back(decision, event_id):
    if event_id:
        deliveries.accepted(decision, "us", event_id)
    else:
        deliveries.failed(decision, "us", "No reply.", "unknown")
    deliveries.give_up(decision, "us", "The log does not show it.")


def credited():
    """The name on the card, once it is seen to be the only one in the audit."""
    name = ToolRequest.objects.get().decided_by["name"]
    assert [entry.actor_name for entry in AuditEntry.objects.filter(action="request.answered")] == [name]
    return name


def test_an_equal_answer_is_not_credited_while_ours_is_in_flight(asked):
    decision = start_sending(asked, "dev1")
    store(S, confirm(asked))
    assert ToolRequest.objects.get().state == "sending"
    deliveries.failed(decision, "us", "Refused.", "unsent")
    assert credited() == OUTSIDE


def test_a_different_answer_is_shown_at_once_while_ours_is_in_flight(asked):
    start_sending(asked, "dev1")
    store(S, confirm(asked, "deny"))
    assert ToolRequest.objects.get().decided_by["name"] == OUTSIDE


def test_a_refusal_that_comes_late_still_keeps_our_name_out_of_the_audit(asked):
    decision = start_sending(asked, "dev1")
    deliveries.reply_is_late(decision, "us")
    store(S, confirm(asked))
    deliveries.failed(decision, "us", "Refused.", "unsent")
    assert credited() == OUTSIDE


def test_an_equal_answer_with_another_id_than_ours_is_from_outside(asked):
    deliveries.accepted(start_sending(asked, "dev1"), "us", "sevt_ours")
    store(S, confirm(asked, processed_at=None))
    assert credited() == OUTSIDE


@pytest.mark.parametrize("event_id", ["sevt_dev1", ""])
@pytest.mark.parametrize("then", ["nothing", "decided", "withdrawn", "in_flight", "accepted", "came_back"])
def test_an_answer_logged_after_its_card_came_back_is_credited_to_who_made_it(asked, event_id, then):
    come_back(start_sending(asked, "dev1", reason="Checked with the team"), event_id)
    if then in ("decided", "withdrawn"):
        decisions.decide(Actor("user", "dev2", role="admin"), S, asked["id"], "deny", "No")
    elif then != "nothing":
        second = start_sending(asked, "dev2", "deny", "No")
    if then == "withdrawn":
        decisions.withdraw(Actor("user", "dev2", role="admin"), S, asked["id"])
    if then == "accepted":
        deliveries.accepted(second, "us", "sevt_dev2")
    if then == "came_back":
        come_back(second, "")
    store(S, confirm(asked, id="sevt_dev1"))
    if then == "in_flight":
        deliveries.failed(second, "us", "Refused.", "unsent")
    assert credited() == "dev1"
    assert AuditEntry.objects.get(action="request.answered").details["reason"] == "Checked with the team"


@pytest.mark.parametrize(("logged", "name"), [("sevt_dev1", "dev1"), ("sevt_dev2", "dev2"), ("sevt_other", OUTSIDE)])
def test_of_two_equal_decisions_the_one_whose_id_is_logged_is_credited(asked, logged, name):
    come_back(start_sending(asked, "dev1"), "sevt_dev1")
    deliveries.accepted(start_sending(asked, "dev2"), "us", "sevt_dev2")
    store(S, confirm(asked, id=logged))
    assert credited() == name
