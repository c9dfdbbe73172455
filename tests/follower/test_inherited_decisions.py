"""Decisions that a follower finds after a crash, a start, a takeover or a restore."""

import pytest

from dashboard.actions import decisions, restores
from dashboard.actions.access import people
from dashboard.actions.errors import Conflict
from dashboard.store.approvals import deliveries
from dashboard.store.models import Session, ToolRequest
from dashboard.store.sync import leases
from tests.follower.deciding import APPROVER, OURS, outcomes, waiting_call
from tests.support.events import ask, confirm, discover, store
from tests.support.following import request_with
from tests.support.waiting import until


def test_a_session_that_is_handed_over_between_the_echo_and_the_reply_has_its_outcome_audited(db):
    discover("sesn_1")
    Session.objects.update(follower="us")
    store("sesn_1", asked := ask())
    decisions.decide(APPROVER, "sesn_1", asked["id"], "allow")
    deliveries.begin(*deliveries.outstanding("us"), "us")
    store("sesn_1", confirm(asked))
    leases.release("us", ["sesn_1"])
    assert Session.objects.get().follower == "us"  # The reply is still expected any moment.
    deliveries.reply_is_late(*deliveries.outstanding("us"), "us")
    leases.release("us", ["sesn_1"])
    assert outcomes() == [("approver", "allow")]


@pytest.mark.parametrize("arrived", [False, True])
def test_a_decision_in_flight_at_a_crash_is_checked_before_it_is_sent_again(rig, arrived):
    session_id, call_id, _ = waiting_call(rig)
    rig.stop()
    request = decisions.decide(APPROVER, session_id, call_id, "allow")
    ToolRequest.objects.update(delivery="in_flight", first_sent_at=request.decided_at)
    if arrived:
        rig.sim.answer(session_id, call_id, "allow")
    rig.start()
    request_with(call_id, state="answered", answered_here=True)
    assert len(rig.sim.replies(session_id, call_id)) == (not arrived)


def test_a_follower_that_stops_waits_for_the_reply_to_its_decision(rig):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.delay(0.5, method="POST")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    until(lambda: rig.requests_to("POST", "/events"))
    rig.stop()
    assert ToolRequest.objects.get().delivery == "accepted"


def test_a_delivered_decision_that_a_restored_backup_holds_as_unsent_is_not_sent_again(rig):
    session_id, call_id, _ = waiting_call(rig)
    rig.stop()
    decisions.decide(APPROVER, session_id, call_id, "allow")
    rig.sim.answer(session_id, call_id, "allow")  # Delivered after the backup was made.
    rig.sim.faults.refuse(500, times=None, method="GET", path=session_id)
    rig.start()
    request_with(call_id, state="sending", delivery="unsent", problem__contains="500")
    rig.sim.faults.clear()
    until(outcomes)
    assert rig.requests_to("POST", "/events") == []


@pytest.mark.parametrize("delivery", ["unsent", "in_flight", "failed"])
def test_after_a_restore_a_decision_is_credited_if_logged_and_otherwise_comes_back_unsent(rig, delivery):
    session_id, delivered, _ = waiting_call(rig)
    other_session, withdrawn, _ = waiting_call(rig)
    rig.stop()
    decisions.decide(APPROVER, session_id, delivered, "allow")
    decisions.decide(APPROVER, other_session, withdrawn, "allow")
    ToolRequest.objects.update(delivery=delivery)
    rig.sim.answer(session_id, delivered, "allow")
    restores.record_restore(people.COMMAND_LINE)
    with pytest.raises(Conflict, match="may have reached the API"):
        decisions.withdraw(APPROVER, session_id, delivered)

    rig.start()
    assert request_with(delivered, state="answered").decided_by == OURS
    request_with(withdrawn, state="pending", in_inbox=True, problem__contains="restored backup")
    rig.sim.answer(other_session, withdrawn, "allow")
    assert request_with(withdrawn, state="answered").decided_by["type"] == "outside"
    assert rig.requests_to("POST", "/events") == []


def test_a_decision_made_after_a_start_waits_for_the_first_read_of_the_log(rig):
    session_id, call_id, _ = waiting_call(rig)
    rig.stop()
    rig.sim.answer(session_id, call_id, "deny")
    rig.sim.faults.refuse(500, times=None, method="GET", path=session_id)
    rig.start()
    until(lambda: Session.objects.get(pk=session_id).problem)
    decisions.decide(APPROVER, session_id, call_id, "allow")
    request_with(call_id, state="sending", delivery="unsent", problem__contains="500")
    rig.sim.faults.clear()
    until(outcomes)
    assert rig.requests_to("POST", "/events") == []


def test_a_decision_from_before_a_takeover_waits_for_the_log_and_a_fresh_one_does_not(rig):
    taken_over, old, _ = waiting_call(rig)
    followed, fresh, _ = waiting_call(rig)
    us = Session.objects.get(pk=taken_over).follower
    Session.objects.filter(pk=taken_over).update(follower="another")
    rig.sim.faults.refuse(500, times=None, method="GET", path="/events$")
    decisions.decide(APPROVER, taken_over, old, "allow")
    decisions.decide(APPROVER, followed, fresh, "allow")
    request_with(fresh, delivery="accepted")
    Session.objects.filter(pk=taken_over).update(follower=us)
    request_with(old, delivery="unsent", problem__contains="500")
    rig.sim.faults.clear()
    request_with(old, state="answered", answered_here=True)
