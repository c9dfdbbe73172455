import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from anthropic.types.beta.sessions import BetaManagedAgentsEventParams
from django.db import connection
from pydantic import TypeAdapter

from dashboard.actions import decisions
from dashboard.actions.errors import Conflict
from dashboard.follower import sender
from dashboard.runtime.retry import Backoff
from dashboard.store.approvals import deliveries
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, ToolRequest
from tests.follower.deciding import APPROVER, OURS, outcomes, waiting_call
from tests.support.events import ask, custom_call, store
from tests.support.following import KEY, in_inbox, request_with
from tests.support.outages import fail_once
from tests.support.waiting import until


@pytest.mark.parametrize("rig", ["current", "preview"], indirect=True)
@pytest.mark.parametrize("from_child", [False, True])
def test_a_decision_reaches_the_waiting_thread_in_the_servers_dialect(rig, from_child):
    session_id, call_id, thread_id = waiting_call(rig, from_child, kind="mcp")
    decisions.decide(APPROVER, session_id, call_id, "deny", "Not in production")
    assert request_with(call_id, state="answered", delivery="accepted").decided_by == OURS
    expected = {"type": "user.tool_confirmation", "tool_use_id": call_id, "result": "deny"}
    address = {"session_thread_id": thread_id} if from_child and rig.sim.dialect == "preview" else {}
    sent = [got.body for got in rig.requests_to("POST", "/events")]
    assert sent == [{"events": [{**expected, "deny_message": "Not in production", **address}]}]
    assert outcomes() == [("approver", "deny")]


@pytest.mark.parametrize("rig", ["current", "preview"], indirect=True)
def test_a_custom_tool_that_asks_is_approved_and_then_answered(rig):
    session_id, call_id, _ = waiting_call(rig, from_child=True, kind="custom")
    decisions.decide(APPROVER, session_id, call_id, "allow", "an approval's note is not sent")
    request_with(call_id, kind="result", in_inbox=True)
    decisions.answer(APPROVER, session_id, call_id, "No such order", is_error=True)
    assert request_with(call_id, kind="result", state="answered").decided_by == OURS
    assert rig.sim.waiting(session_id) == []
    if rig.sim.dialect == "current":
        for reply in rig.sim.replies(session_id, call_id):
            assert TypeAdapter(BetaManagedAgentsEventParams).validate_python(reply, extra="forbid")


def test_of_many_who_decide_at_once_one_wins_and_the_rest_are_told_who(rig):
    session_id, call_id, _ = waiting_call(rig)

    def decide(number):
        try:
            decisions.decide(
                Actor("user", f"approver{number}", role="admin"), session_id, call_id, ["allow", "deny"][number % 2]
            )
        except decisions.AlreadyDecided as lost:
            return str(lost)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        told = list(pool.map(decide, range(8)))
    winner = told.index(None)
    assert [message.endswith(f"by approver{winner}.") for message in told if message] == [True] * 7
    assert request_with(call_id, state="answered").result == ["allow", "deny"][winner % 2]
    assert len(rig.sim.replies(session_id, call_id)) == AuditEntry.objects.filter(action="request.decided").count() == 1


@pytest.mark.parametrize("stream_works", [True, False])
def test_a_decision_whose_reply_is_lost_is_not_sent_again(rig, stream_works):
    session_id, call_id, _ = waiting_call(rig, from_child=True)
    if not stream_works:
        rig.sim.faults.stall_streams()
    rig.sim.faults.drop_reply()
    decisions.decide(APPROVER, session_id, call_id, "allow")
    assert until(outcomes) == [("approver", "allow")]
    assert len(rig.sim.replies(session_id, call_id)) == 1


def test_a_queued_answer_whose_reply_is_lost_is_not_sent_again(rig):
    session_id = rig.followed_session()
    first, second = rig.sim.ask(session_id, idle=False), rig.sim.ask(session_id)
    in_inbox(second)
    rig.sim.faults.stall_streams()
    rig.sim.faults.drop_reply()
    decisions.decide(APPROVER, session_id, second, "allow")
    request_with(second, state="answered", answered_here=True)
    assert len(rig.sim.replies(session_id, second)) == 1
    assert in_inbox(first).state == "pending"


@pytest.mark.parametrize("status", [400, 429, 500, 529])
def test_a_decision_that_fails_twice_is_delivered_once(rig, status):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.refuse(status, times=2, method="POST")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    assert request_with(call_id, state="answered", delivery="accepted").decided_by == OURS
    assert len(rig.sim.replies(session_id, call_id)) == 1


def test_a_refused_decision_brings_the_card_back_with_the_apis_message(rig):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.refuse(400, times=None, method="POST", message="no thread is waiting")
    decisions.decide(APPROVER, session_id, call_id, "deny", "my reason")
    request = request_with(call_id, state="pending")
    assert "no thread is waiting" in request.problem
    assert (request.decided_by, request.decision["deny_message"]) == (None, "my reason")
    rig.sim.faults.clear()
    decisions.decide(APPROVER, session_id, call_id, "allow")
    assert request_with(call_id, state="answered").result == "allow"


@pytest.mark.parametrize("refused", [False, True])
@pytest.mark.parametrize("theirs", ["allow", "deny"])
def test_an_answer_from_outside_that_came_first_is_not_taken_for_ours(rig, theirs, refused):
    session_id, call_id, _ = waiting_call(rig)
    rig.stop()
    if refused:
        rig.sim.faults.refuse_repeats()
    rig.sim.answer(session_id, call_id, theirs)
    decisions.decide(APPROVER, session_id, call_id, "allow")
    rig.start()
    assert until(outcomes) == [("outside Threadboard", theirs)]


def test_an_equal_result_from_outside_is_not_ours_if_the_api_logged_nothing_for_ours(rig):
    session_id, call_id, _ = waiting_call(rig, kind="custom", permission="allow")
    rig.sim.faults.delay(3, method="POST")
    decisions.answer(APPROVER, session_id, call_id, "Shipped")
    request_with(call_id, delivery="in_flight")
    rig.sim.answer(session_id, call_id, text="Shipped")
    assert until(outcomes) == [("outside Threadboard", "ok")]


def test_an_accepted_decision_is_not_shown_as_answered_until_the_log_has_it(rig):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.stall_streams()
    rig.sim.faults.refuse(500, times=None, method="GET", path=session_id)
    decisions.decide(APPROVER, session_id, call_id, "allow")
    assert request_with(call_id, delivery="accepted").state == "sending"
    rig.sim.faults.clear()
    request_with(call_id, state="answered", answered_here=True)


@pytest.mark.parametrize("step", ["outstanding", "accepted"])
def test_a_database_failure_while_a_decision_is_in_flight_leaves_it_sent_once_and_audited(rig, monkeypatch, step):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.delay(2, method="POST")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    until(lambda: rig.requests_to("POST", "/events"))
    until(fail_once(monkeypatch, deliveries, step))
    assert until(outcomes) == [("approver", "allow")]
    assert len(rig.requests_to("POST", "/events")) == 1


def test_an_answer_is_audited_although_our_own_try_broke_off_before_it(rig, monkeypatch):
    session_id, call_id, _ = waiting_call(rig)
    has_failed = fail_once(monkeypatch, deliveries, "begin")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    until(has_failed)
    rig.sim.answer(session_id, call_id, "deny")
    assert until(outcomes) == [("outside Threadboard", "deny")]


def test_a_decision_does_not_wait_for_reads_or_for_a_hundred_open_streams(rig):
    for _ in range(110):
        rig.sim.create_session()
    session_id, call_id, _ = waiting_call(rig)
    until(lambda: rig.sim.open_streams() > 110)
    rig.sim.faults.refuse(429, times=None, method="GET", retry_after=600)
    until(lambda: 429 in [got.status for got in rig.sim.received])
    decisions.decide(APPROVER, session_id, call_id, "allow")
    request_with(call_id, state="answered")


def test_a_server_that_refuses_list_filters_is_asked_for_the_whole_log(rig):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.refuse(500, method="POST")
    rig.sim.faults.refuse(400, method="GET", path="/events$")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    request_with(call_id, state="answered")
    reads = rig.requests_to("GET", "/events")
    after_refusal = [got.status for got in reads].index(400) + 1
    # Another read of the log may come between the refusal and its repeat.
    until(lambda: any(got.query.keys() == {"limit"} for got in rig.requests_to("GET", "/events")[after_refusal:]))


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(sender, "Backoff", lambda **_: Backoff(first=0.02, longest=0.05))
    monkeypatch.setattr(sender, "_IN_TRANSIT_SECONDS", 0)


@pytest.mark.parametrize("status", [401, 403])
def test_a_decision_is_kept_however_often_the_key_is_refused(rig, no_pauses, status):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.refuse(status, times=sender.MAX_REFUSALS * 2, method="POST")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    assert until(outcomes) == [("approver", "allow")]
    assert len(rig.sim.replies(session_id, call_id)) == 1


def test_of_two_decisions_made_during_a_key_rotation_the_withdrawn_one_is_never_sent(rig, no_pauses):
    session_id, withdrawn, _ = waiting_call(rig, from_child=True)
    in_inbox(kept := rig.sim.ask(session_id))
    rig.sim.api_key = "another key"
    for call_id in (withdrawn, kept):
        decisions.decide(APPROVER, session_id, call_id, "allow")
    request_with(withdrawn, problem__contains="refused the key")
    decisions.withdraw(APPROVER, session_id, withdrawn)
    request_with(kept, problem__contains="refused the key")
    rig.sim.api_key = KEY
    request_with(kept, state="answered", answered_here=True)
    assert [len(rig.sim.replies(session_id, call_id)) for call_id in (withdrawn, kept)] == [0, 1]
    assert in_inbox(withdrawn).state == "pending"


def test_a_withdrawal_that_races_the_sender_either_stops_it_or_is_refused(rig):
    session_id = rig.followed_session()
    expected = {}
    for number in range(12):
        in_inbox(call_id := rig.sim.ask(session_id, rig.sim.spawn_thread(session_id, "reviewer")))
        decisions.decide(APPROVER, session_id, call_id, "allow")
        time.sleep(number / 500)
        try:
            decisions.withdraw(APPROVER, session_id, call_id)
        except Conflict:
            expected[call_id] = ["allow"]
        else:
            decisions.decide(APPROVER, session_id, call_id, "deny")
            expected[call_id] = ["deny"]
        request_with(call_id, state="answered", answered_here=True)
    assert {each: [reply["result"] for reply in rig.sim.replies(session_id, each)] for each in expected} == expected


def test_a_request_that_outlasts_the_timeout_for_reads_is_not_sent_again(rig, monkeypatch):
    monkeypatch.setattr(sender, "_LATE_REPLY_SECONDS", 2.5)
    session_id, call_id, _ = waiting_call(rig, connection={"timeout": 2})
    hold = rig.sim.faults.hold(method="POST")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    request_with(call_id, delivery="slow")
    hold.release()
    assert until(outcomes) == [("approver", "allow")]
    assert len(rig.requests_to("POST", "/events")) == 1


def test_a_late_reply_holds_up_nothing_once_the_log_shows_the_answer(rig, monkeypatch):
    monkeypatch.setattr(sender, "_LATE_REPLY_SECONDS", 0.1)
    session_id, slow, _ = waiting_call(rig, from_child=True)
    in_inbox(following := rig.sim.ask(session_id))
    rig.sim.faults.stall_streams()
    hold = rig.sim.faults.hold(method="POST", handled=True)
    decisions.decide(APPROVER, session_id, slow, "allow")
    decisions.decide(APPROVER, session_id, following, "deny")
    request_with(slow, state="answered")
    assert until(outcomes) == [("approver", "deny")]
    hold.release()
    until(lambda: ("approver", "allow") in outcomes())
    assert len(rig.requests_to("POST", "/events")) == 2


@pytest.mark.parametrize("status", [400, 500, 503])
def test_an_approval_from_outside_is_not_ours_when_every_send_was_refused(rig, no_pauses, status):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.refuse(status, times=None, method="POST")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    request_with(call_id, state="pending")
    rig.sim.answer(session_id, call_id, "allow")
    assert until(outcomes) == [("outside Threadboard", "allow")]


def test_a_decision_that_was_applied_despite_a_server_error_is_ours(rig):
    session_id, call_id, _ = waiting_call(rig)
    rig.sim.faults.stall_streams()
    hold = rig.sim.faults.hold(method="POST")
    rig.sim.faults.refuse(500, method="POST")
    decisions.decide(APPROVER, session_id, call_id, "allow")
    request_with(call_id, delivery="in_flight")
    rig.sim.answer(session_id, call_id, "allow")  # As if the request had been applied.
    hold.release()
    assert until(outcomes) == [("approver", "allow")]
    assert rig.sim.replies(session_id, call_id) == []


@pytest.mark.parametrize("from_child", [False, True])
@pytest.mark.parametrize("result", ["allow", "deny"])
def test_an_answer_that_is_stamped_late_is_ours(rig, from_child, result):
    rig.sim.faults.stamp_answers_late()
    session_id, call_id, _ = waiting_call(rig, from_child)
    decisions.decide(APPROVER, session_id, call_id, result)
    until(outcomes)
    rig.until_mirrored(session_id)
    assert request_with(call_id, state="answered").decided_by == OURS
    assert outcomes() == [("approver", result)]
    assert not AuditEntry.objects.filter(action="request.closed").exists()


def test_our_own_key_is_taken_out_of_what_people_type(db, settings):
    settings.ANTHROPIC_API_KEY = KEY
    store("sesn_1", denied := ask(), approved := ask(), custom := custom_call())
    decisions.decide(APPROVER, "sesn_1", denied["id"], "deny", f"Never print {KEY}")
    decisions.decide(APPROVER, "sesn_1", approved["id"], "allow", f"Never print {KEY}")
    decisions.answer(APPROVER, "sesn_1", custom["id"], f"Never print {KEY}")
    stored = str([*ToolRequest.objects.values(), *AuditEntry.objects.values()])
    assert KEY not in stored
    assert stored.count("Never print [key]") == 5
