from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.store import audit
from dashboard.store.approvals import requests
from dashboard.store.audit import Actor
from dashboard.store.ingest import snapshots
from dashboard.store.models import AuditEntry, Backlog, Session, ToolRequest
from dashboard.store.sync import progress
from dashboard.trace.decoding import decode
from tests.support.events import (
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
    assert (request.result, request.denial_reason, request.decided_by["type"]) == ("deny", "no", "outside")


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
    progress.primary_read(S, progress.read_start(S), 0)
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
    decisions.decide(Actor("user", "approver", role="admin"), S, asked["id"], "allow")
    ToolRequest.objects.update(delivery="accepted", first_sent_at=timezone.now(), sent_event_id=sent_event_id)
    store(S, own_copy(confirm(asked)), log="sthr_a")
    store(S, confirm(asked, id="sevt_on_primary"))
    assert [entry.actor_name for entry in AuditEntry.objects.filter(action="request.answered")] == ["approver"]


def audited():
    return list(AuditEntry.objects.order_by("number").values_list("action", flat=True))


def one_by_one(*events, log=""):
    for each in events:
        store(S, each, log=log)


def read_primary():
    progress.primary_read(S, progress.read_start(S), 0)


def test_an_unknown_permission_waits_for_a_confirmation():
    store(S, called := call(permission="escalate"))
    assert inbox() == [(called["id"], "confirmation")]


@pytest.mark.parametrize("lister", [None, "sthr_a"])
def test_a_call_waits_again_when_an_idle_event_lists_it_after_an_early_end_of_turn(lister):
    one_by_one(asked := ask(thread="sthr_a"), idle())
    assert inbox() == []
    session = store(S, idle(asked, thread=lister))
    assert (inbox(), session.state, audited()) == ([(asked["id"], "confirmation")], "waiting", [])


def test_a_closure_that_was_audited_is_taken_back_in_the_audit():
    one_by_one(asked := ask(thread="sthr_a"), idle())
    read_primary()
    one_by_one(idle(asked), confirm(asked))
    assert audited() == ["request.closed", "request.reopened", "request.answered"]


def test_a_call_that_history_lists_again_is_held_until_the_log_is_read():
    store(S, asked := ask(thread="sthr_a"), idle())
    store(S, idle(asked), live=False)
    assert inbox() == []
    read_primary()
    assert inbox() == [(asked["id"], "confirmation")]


@pytest.mark.parametrize("thread", [None, "sthr_a"])
def test_an_outdated_listing_after_an_interrupt_reopens_nothing(thread):
    one_by_one(asked := ask(thread=thread), event("user.interrupt"), idle(thread=thread), idle(asked))
    assert (outcome(asked), audited()) == (("closed", "interrupted"), ["request.closed"])


@pytest.mark.parametrize(
    ("answer", "is_error", "ran"), [("allow", False, "ok"), ("allow", True, "error"), ("deny", True, "")]
)
def test_a_confirmation_stamped_after_the_result_and_the_idle_event_counts(answer, is_error, ran):
    one_by_one(asked := ask(), idle(asked), running(), result(asked, is_error=is_error))
    read_primary()
    one_by_one(idle(), confirm(asked, answer))
    assert (outcome(asked), ToolRequest.objects.get().ran) == (("answered", answer), ran)
    assert audited() == ["request.answered"]


def test_a_late_stamp_counts_though_the_turn_was_interrupted_after_the_call_ran():
    one_by_one(asked := ask(), idle(asked), running(), result(asked, is_error=True), event("user.interrupt"))
    one_by_one(idle(), confirm(asked))
    assert outcome(asked) == ("answered", "allow")


def test_a_denial_logged_after_the_call_ran_denied_nothing():
    one_by_one(asked := ask(), result(asked), confirm(asked, "deny"))
    assert outcome(asked) == ("closed", "result")


def test_an_accepted_decision_is_not_called_closed_while_its_stamp_is_late():
    store(S, asked := ask())
    decisions.decide(Actor("user", "approver", role="admin"), S, asked["id"], "allow")
    ToolRequest.objects.update(delivery="accepted", first_sent_at=timezone.now(), sent_event_id="sevt_ours")
    one_by_one(result(asked), idle())
    read_primary()
    assert outcome(asked) == ("sending", "allow")
    store(S, confirm(asked, id="sevt_ours"))
    assert audited() == ["request.decided", "request.answered"]


@pytest.mark.parametrize("thread", [None, "sthr_a"])
@pytest.mark.parametrize("stamp", [{}, {"processed_at": None}])
def test_an_approval_that_comes_after_an_interrupt_let_nothing_run(thread, stamp):
    one_by_one(asked := ask(thread=thread), idle(asked, thread=thread))
    store(S, result(asked, "Interrupted", is_error=True), log=thread or "")
    one_by_one(event("user.interrupt"), idle(thread=thread), confirm(asked, **stamp))
    assert (outcome(asked), ToolRequest.objects.get().ran) == (("closed", "interrupted"), "")
    assert audited() == ["request.closed"]


@pytest.mark.parametrize("approval_is_read_first", [False, True])
def test_a_late_approval_of_a_custom_tool_adds_no_request_for_its_result(approval_is_read_first):
    asked, stopped = custom_call(permission="ask"), event("user.interrupt")
    approval = confirm(asked)
    one_by_one(asked, *((approval, stopped) if approval_is_read_first else (stopped, approval)))
    assert list(ToolRequest.objects.values_list("kind", "state")) == [("confirmation", "closed")]
    assert audited().count("request.closed") == 1


@pytest.mark.parametrize("thread", [None, "sthr_a"])
def test_the_error_that_the_server_gives_a_custom_call_at_an_interrupt_is_nobodys_answer(thread):
    one_by_one(called := custom_call(thread=thread), idle(called, thread=thread))
    one_by_one(result(called, is_error=True), event("user.interrupt"), idle(thread=thread))
    assert (outcome(called), audited()) == (("closed", "interrupted"), ["request.closed"])


@pytest.mark.parametrize("then", [running, lambda: idle(custom_call())])
def test_a_clients_error_result_is_an_answer_though_an_interrupt_follows(then):
    one_by_one(called := custom_call(), idle(called), result(called, is_error=True), then(), event("user.interrupt"))
    read_primary()
    assert (outcome(called), audited()) == (("answered", "error"), ["request.answered"])


@pytest.mark.parametrize("own_first", [False, True])
def test_copies_of_a_call_with_differing_ids_are_one_request_under_the_primarys_id(own_first):
    posted, own = [ask(thread="sthr_a"), ask(thread="sthr_a")], [ask(), ask()]
    for log, calls in sorted([("", posted), ("sthr_a", own)], reverse=own_first):
        one_by_one(*calls, log=log)
        assert not ToolRequest.objects.inbox().filter(call_id__in=[each["id"] for each in own])
    assert inbox() == [(each["id"], "confirmation") for each in posted]
    store(S, confirm(posted[0]))
    store(S, result(own[0]), idle(own[1], thread="sthr_a"), log="sthr_a")
    states = ToolRequest.objects.order_by("opened_at").values_list("state", "ran")
    assert list(states) == [("answered", "ok"), ("pending", "")]


def test_equal_calls_that_were_taken_for_copies_part_when_their_real_copies_come():
    first, second = ask(thread="sthr_a"), ask(thread="sthr_a")
    store(S, first)
    store(S, own_copy(second), result(second), log="sthr_a")
    store(S, second)
    read_primary()
    assert (inbox(), outcome(second)) == ([(first["id"], "confirmation")], ("closed", "result"))


def test_a_call_that_is_never_cross_posted_waits_once_its_log_is_read():
    store(S, asked := ask(), log="sthr_a")
    progress.child_read(S, "sthr_a", 0)
    assert inbox() == [(asked["id"], "confirmation")]


@pytest.mark.parametrize(("given_up", "state"), [(False, "sending"), (True, "pending")])
def test_a_session_that_reappears_keeps_its_unsent_decision(given_up, state):
    store(S, asked := ask())
    request = decisions.decide(Actor("user", "approver", role="admin"), S, asked["id"], "deny", "No")
    if given_up:
        ToolRequest.objects.update(state="pending")
        audit.record_request(audit.SYSTEM, "request.undelivered", request)
    snapshots.record_deletion(S)
    snapshots.record_sessions([session_object(S)], timezone.now())
    request.refresh_from_db()
    assert (request.state, request.decision["deny_message"]) == (state, "No")
    assert audited()[-2:] == ["request.closed", "request.reopened"]


def test_an_upgrade_corrects_what_the_released_version_derived():
    early, unknown = ask(thread="sthr_a"), call(permission="escalate", thread="sthr_b")
    store(S, event("workflow_run.created", workflow_run_id="wrun_1"), early, unknown, idle(), idle(early, unknown))
    ToolRequest.objects.filter(call_id=unknown["id"]).delete()
    ToolRequest.objects.update(state="closed", closure="moved_on", audited="closed  outside")
    Session.objects.update(state="blocked", waiting=0, open_runs=0, backlog=Backlog.NOTHING)
    import_module("dashboard.store.migrations.0011_workflow_runs_and_rebuild").mark_for_rebuild(apps, None)
    assert Session.objects.filter(backlog=Backlog.OPEN_LOG, behind_since__isnull=False).exists()
    read_primary()
    assert inbox() == [(early["id"], "confirmation"), (unknown["id"], "confirmation")]
    assert Session.objects.values_list("state", "open_runs", "needs_rebuild").get() == ("waiting", 1, False)
    assert audited() == ["request.reopened"]


@pytest.mark.parametrize("depth", [200, 499, 950, 1000, 5000])
def test_a_deeply_nested_input_stops_no_ingest(depth):
    nested = decode('{"a":' * depth + "1" + "}" * depth)
    posted, own, later = ask(input=nested, thread="sthr_a"), ask(input=nested), ask()
    store(S, own, log="sthr_a")
    store(S, posted, confirm(posted), later)
    assert (inbox(), audited()) == ([(later["id"], "confirmation")], ["request.answered"])
