"""Calls get one card and one outcome from servers that order, stamp or name their events differently."""

import pytest

from dashboard.actions import decisions
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Event, ToolRequest
from tests.support.following import in_inbox, request_with
from tests.support.waiting import until


def audited(call_id):
    return list(AuditEntry.objects.filter(call_id=call_id).order_by("number").values_list("action", "actor_name"))


@pytest.mark.parametrize("fault", ["idle_early", "stamp_answers_late", "cross_post_with_new_ids"])
def test_a_subagents_call_is_one_request_and_its_approval_is_ours(rig, fault):
    getattr(rig.sim.faults, fault)()
    session_id = rig.followed_session()
    call_id = rig.sim.ask(session_id, rig.sim.spawn_thread(session_id, "reviewer"))
    in_inbox(call_id)
    decisions.decide(Actor("user", "approver", role="admin"), session_id, call_id, "allow")
    request_with(call_id, state="answered", answered_here=True, ran="ok")
    until(lambda: ("request.answered", "approver") in audited(call_id))
    assert ToolRequest.objects.count() == Event.objects.filter(category="call", is_copy=False).count() == 1
    actions = [action for action, _ in audited(call_id)]
    assert actions.count("request.closed") == actions.count("request.reopened")
