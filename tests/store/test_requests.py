from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.store import progress, requests, snapshots
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Session, ToolRequest
from tests.events import (
    ask,
    call,
    confirm,
    custom_call,
    discover,
    event,
    idle,
    message,
    own_copy,
    result,
    running,
    session_object,
    store,
    thread_created,
)

pytestmark = pytest.mark.django_db
S = "sesn_1"


def inbox():
    return [(request.call_id, request.kind) for request in ToolRequest.objects.inbox()]


def outcome(asked):
    request = ToolRequest.objects.get(call_id=asked["id"])
    return request.state, request.result or request.closure


def let_grace_pass():
    ToolRequest.objects.update(due_at=timezone.now() - timedelta(seconds=1))
    requests.admit_due()


@pytest.mark.parametrize("type", ["agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use"])
def test_a_call_that_asks_waits_at_once_while_the_session_runs(type):
    session = store(S, running(), asked := ask(type=type))
    assert inbox() == [(asked["id"], "confirmation")]
    assert (session.status, session.state, session.waiting) == ("running", "waiting", 1)


def test_a_call_from_an_unknown_thread_opens_one_request_and_is_named_later():
    created = thread_created("sthr_z", "tester")
    asked = ask(thread="sthr_z")
    store(S, asked)
    store(S, own_copy(asked), log="sthr_z")
    assert [(r.thread_id, r.agent_name) for r in ToolRequest.objects.inbox()] == [("sthr_z", "")]
    store(S, created)
    assert ToolRequest.objects.get().agent_name == "tester"


@pytest.mark.parametrize("permission", ["allow", "deny"])
def test_a_call_that_a_worker_or_the_server_settles_is_not_ours(permission):
    called = call(permission=permission)
    assert store(S, called, idle(called)).state == "blocked"
    assert not ToolRequest.objects.exists()


@pytest.mark.parametrize("idle_first", [False, True])
def test_a_call_without_a_permission_waits_once_an_idle_event_lists_it(idle_first):
    called = call(permission=None)
    first, second = (idle(called), called) if idle_first else (called, idle(called))
    store(S, first)
    assert inbox() == []
    store(S, second)
    assert inbox() == [(called["id"], "confirmation")]


def test_a_custom_call_enters_the_inbox_only_if_it_stays_unanswered():
    store(S, quick := custom_call(), slow := custom_call())
    requests.admit_due()
    assert inbox() == []
    store(S, result(quick))
    let_grace_pass()
    assert inbox() == [(slow["id"], "result")]
    assert Session.objects.get().waiting == 1


@pytest.mark.parametrize(("answer", "then_waits"), [("allow", True), ("deny", False)])
def test_a_custom_call_that_asks_needs_its_result_after_an_approval(answer, then_waits):
    store(S, asked := custom_call(permission="ask"), confirm(asked, answer))
    let_grace_pass()
    assert inbox() == [(asked["id"], "result")] * then_waits


def test_a_stale_idle_event_reopens_nothing():
    store(S, asked := ask(thread="sthr_a"), other := ask(thread="sthr_b"), confirm(asked))
    store(S, idle(asked, other))
    assert inbox() == [(other["id"], "confirmation")]


def test_the_first_confirmation_counts():
    store(S, asked := ask(), confirm(asked, "deny", deny_message="no"), confirm(asked, "allow"))
    request = ToolRequest.objects.get()
    assert (request.result, request.reason, request.decided_by["type"]) == ("deny", "no", "outside")


def test_a_confirmation_logged_after_the_thread_ended_answered_nothing():
    asked = ask(thread="sthr_a")
    store(S, asked, event("session.thread_status_terminated", session_thread_id="sthr_a"), confirm(asked))
    assert outcome(asked) == ("closed", "thread_ended")


@pytest.mark.parametrize(
    ("thread", "later", "closure"),
    [
        ("sthr_a", lambda: idle(thread="sthr_a"), "moved_on"),
        ("sthr_a", lambda: idle(), "moved_on"),
        ("sthr_a", lambda: event("session.status_terminated"), "session_ended"),
        ("sthr_a", lambda: event("session.deleted"), "deleted"),
        (None, lambda: event("user.interrupt"), "interrupted"),
        ("sthr_a", lambda: idle(thread="sthr_coordinator"), None),
        ("sthr_a", lambda: idle(reason="retries_exhausted"), None),
        ("sthr_a", lambda: idle(reason="retries_exhausted", thread="sthr_a"), None),
        ("sthr_a", lambda: running(), None),
        ("sthr_a", lambda: idle(ask(), thread="sthr_a"), "moved_on"),
        ("sthr_a", lambda: idle(reason="requires_action", thread="sthr_a"), None),
        ("sthr_a", lambda: event("session.thread_idle", session_thread_id="sthr_a"), None),
        (None, lambda: event("user.interrupt", processed_at=None), None),
        (None, lambda: event("user.interrupt", session_thread_id="sthr_a"), None),
    ],
)
def test_what_ends_a_wait_and_what_does_not(thread, later, closure):
    store(S, asked := ask(thread=thread), later())
    assert outcome(asked) == (("closed", closure) if closure else ("pending", ""))


def test_an_earlier_idle_event_that_arrives_late_ends_nothing():
    earlier = idle()
    store(S, asked := ask())
    store(S, earlier)
    assert outcome(asked) == ("pending", "")


def test_a_childs_own_idle_event_does_not_end_a_siblings_wait():
    store(S, running(), asked := ask(thread="sthr_b"))
    assert store(S, idle(), log="sthr_a").status == "running"
    assert outcome(asked) == ("pending", "")


def test_history_shows_no_request_until_its_log_is_read_to_the_end():
    answered, waiting = ask(), ask()
    store(S, answered, waiting, live=False)
    assert inbox() == []
    store(S, confirm(answered), message(), live=False)
    progress.primary_read(S, progress.primary_mark(S), 0)
    assert inbox() == [(waiting["id"], "confirmation")]


def test_an_archive_that_left_no_event_closes_what_waited():
    store(S, asked := ask())
    discover(S, status="terminated", archived_at=timezone.now().isoformat())
    assert outcome(asked) == ("closed", "session_ended")


def test_a_session_taken_for_deleted_gets_its_request_back_when_it_is_listed_again():
    store(S, asked := ask())
    snapshots.record_deletion(S)
    assert inbox() == []
    snapshots.record_sessions([session_object(S)], timezone.now())
    assert inbox() == [(asked["id"], "confirmation")]


def test_an_outcome_is_audited_once_and_then_whether_the_tool_ran():
    asked = ask(thread="sthr_a")
    store(S, asked, confirmation := confirm(asked))
    store(S, confirmation, idle(asked))
    store(S, own_copy(asked), own_copy(confirm(asked)), result(asked), log="sthr_a")
    entries = [(entry.action, entry.actor_type) for entry in AuditEntry.objects.order_by("number")]
    assert entries == [("request.answered", "outside"), ("request.ran", "system")]


def test_a_call_with_another_id_in_its_own_log_still_waits():
    cross_posted, own = ask(thread="sthr_a"), ask()
    store(S, cross_posted, idle(cross_posted, thread="sthr_a"))
    store(S, own, idle(own, thread="sthr_a"), log="sthr_a")
    assert outcome(cross_posted) == ("pending", "")


@pytest.mark.parametrize("sent_event_id", ["sevt_on_primary", ""])
def test_our_answer_is_ours_though_the_apis_clock_is_behind_and_the_childs_copy_comes_first(sent_event_id):
    store(S, asked := ask(thread="sthr_a"))
    decisions.decide(Actor("user", "approver"), S, asked["id"], "allow")
    ToolRequest.objects.update(delivery="accepted", first_sent_at=timezone.now(), sent_event_id=sent_event_id)
    store(S, own_copy(confirm(asked)), log="sthr_a")
    store(S, confirm(asked, id="sevt_on_primary"))
    assert [entry.actor_name for entry in AuditEntry.objects.filter(action="request.answered")] == ["approver"]


def test_an_approval_that_turns_out_to_have_come_too_late_leaves_no_wait_for_a_result():
    asked = custom_call(permission="ask", thread="sthr_a")
    stopped = idle(thread="sthr_a")
    store(S, asked, confirm(asked))
    assert store(S, stopped, log="sthr_a").waiting == 0
    assert list(ToolRequest.objects.values_list("state", flat=True)) == ["closed", "closed"]
