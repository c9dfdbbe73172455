"""Rules made over HTTP, applied by the real follower to the simulator."""

from dashboard.automation import clock
from dashboard.store.models import AuditEntry, Session, ToolRequest
from tests.store.archive.files import load
from tests.support.events import ask, idle, session_object
from tests.support.following import in_inbox, request_with
from tests.support.waiting import until


def add_rule(api, action, glob, **more):
    rule = {"name": f"{action} {glob}", "action": action, "tool": "bash", "input": {"command": glob}, **more}
    assert api.post("/rules", rule).status_code == 201


def outcome(rig, api, session_id, call_id):
    request_with(call_id, state="answered", delivery="accepted")
    (reply,) = rig.sim.replies(session_id, call_id)
    (row,) = [row for row in api.rows("/requests") if row["call_id"] == call_id]
    return reply["result"], reply.get("deny_message"), row["decided_by"]


def test_rules_allow_and_deny_and_leave_the_doubtful_to_a_person(rig, api):
    add_rule(api, "allow", "git status*")
    add_rule(api, "deny", "rm *", reason="Move it to the bin")
    session_id = rig.followed_session()
    allowed, denied, doubtful = (
        rig.sim.ask(session_id, rig.sim.spawn_thread(session_id, "reviewer"), input={"command": command})
        for command in ("git status -s", "rm x", "git status; id")
    )
    assert outcome(rig, api, session_id, allowed) == ("allow", None, {"type": "rule", "name": "allow git status*"})
    assert outcome(rig, api, session_id, denied) == (
        "deny",
        "Move it to the bin",
        {"type": "rule", "name": "deny rm *"},
    )
    assert in_inbox(doubtful).state == "pending"


def test_the_deadline_denies_with_its_reason(rig, api, admin):
    session_id = rig.followed_session()
    in_inbox(call_id := rig.sim.ask(session_id))
    admin.post("/rules/deadline/", {"amount": 1, "unit": "seconds", "reason": "Ask tomorrow"})
    until(lambda: clock.tick() or ToolRequest.objects.get().decider_type)
    by = {"type": "deadline", "name": "the deadline"}
    assert outcome(rig, api, session_id, call_id) == ("deny", "Ask tomorrow", by)


def test_nothing_is_sent_for_answered_history_or_an_import(rig, api):
    add_rule(api, "deny", "*")
    saved = {"format": 1, "session": session_object("sesn_saved"), "events": [asked := ask(), idle(asked)]}
    load(saved)
    session_id = rig.sim.create_session()
    rig.sim.answer(session_id, rig.sim.ask(session_id, input={"command": "ls"}))
    waiting = rig.sim.ask(session_id, input={"command": "ls"})
    rig.start()
    assert outcome(rig, api, session_id, waiting)[0] == "deny"
    assert len(rig.requests_to("POST", "/events")) == 1
    assert [entry.call_id for entry in AuditEntry.objects.filter(action="request.decided")] == [waiting]


def test_a_call_answered_while_no_follower_ran_is_not_decided_again(rig, api):
    session_id = rig.followed_session()
    in_inbox(call_id := rig.sim.ask(session_id, input={"command": "ls"}))
    rig.stop()
    rig.sim.answer(session_id, call_id)
    add_rule(api, "deny", "*")
    rig.sim.faults.delay(1.5, times=None, method="GET", path="/events")
    rig.start()
    request_with(call_id, state="answered")
    until(Session.objects.filter(behind_since=None).exists)
    assert ToolRequest.objects.get().decider_type == ""
    assert rig.requests_to("POST", "/events") == []
