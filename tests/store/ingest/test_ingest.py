import json

import pytest
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.actions import decisions
from dashboard.actions.errors import Invalid
from dashboard.store.audit import Actor
from dashboard.store.ingest import snapshots
from dashboard.store.models import Backlog, Event, Session, Thread, ToolRequest
from dashboard.store.sync import plans, progress
from dashboard.trace.events import CATEGORIES, MAX_EVENT_BYTES, OMITTED
from tests.support.events import (
    ask,
    call,
    confirm,
    discover,
    event,
    fatal_error,
    idle,
    message,
    result,
    running,
    session_object,
    store,
    thread_created,
)

pytestmark = pytest.mark.django_db
S = "sesn_1"


def log():
    return [row.data for row in Event.objects.order_by("position", "id")]


def usage(cents):
    return event("session.usage", usage={"list_cost": {"amount": str(cents), "currency": "USD"}})


def test_a_queued_event_waits_at_the_end_and_moves_once_stamped():
    stamped, later = message(type="user.message"), message()
    queued = {name: value for name, value in stamped.items() if name != "processed_at"}
    store(S, queued, later)
    assert log() == [later, queued]
    before = Event.objects.get(event_id=stamped["id"]).change
    store(S, stamped)
    store(S, queued)
    assert log() == [stamped, later]
    assert Event.objects.get(event_id=stamped["id"]).change > before


def test_stamps_of_mixed_precision_sort_by_time():
    first = message(processed_at="2026-03-02T10:00:00.899Z")
    second = message(processed_at="2026-03-02T10:00:00.899001Z")
    store(S, second, first)
    assert log() == [first, second]


def test_an_interrupt_without_an_id_is_stored_once():
    interrupt = event("user.interrupt", id="")
    store(S, {"type": "user.interrupt", "id": ""}, interrupt, interrupt)
    assert log() == [interrupt]


def test_nul_a_lone_surrogate_and_unknown_fields_are_kept_as_sent():
    odd = "a\x00b\ud83d\u2028"
    events = [
        ask(odd, {odd: odd}),
        event("session.future_thing", novel={"x": [1]}),
        event("session.updated", title=odd),
    ]
    session = store(S, *events)
    assert log() == events
    assert session.title == "a\\u0000b\\ud83d\u2028"
    assert ToolRequest.objects.inbox().get().input == {odd: odd}


def test_an_event_past_the_size_limit_leaves_a_marker_and_still_counts():
    asked = ask(input={"content": "x" * MAX_EVENT_BYTES})
    store(S, asked, after := message())
    assert [stored.get(OMITTED, {}).keys() for stored in log()] == [{"input"}, set()]
    assert log()[1] == after
    with pytest.raises(Invalid, match="can only be denied"):
        decisions.decide(Actor("user", "approver", role="admin"), S, asked["id"], "allow")
    assert decisions.decide(Actor("user", "approver", role="admin"), S, asked["id"], "deny").state == "sending"


def test_the_size_limit_counts_bytes_as_sent_not_as_escaped():
    store(S, big := result(ask(), "я" * 4_000_000))
    assert log() == [big]


def test_usage_replaces_and_never_adds():
    first, second = usage(100), usage(150)
    assert store(S, first, second, first).cost_cents == 150


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("end_turn", "Finished"),
        ("budget_reached", "Out of budget"),
        ("retries_exhausted", "Failed"),
        ("refusal", "Refused"),
        ("something_new", "Idle"),
    ],
)
def test_idle_is_put_in_words(reason, words):
    assert store(S, running(), idle(reason=reason)).state_words == words


@pytest.mark.parametrize("child_first", [False, True])
def test_a_session_runs_while_an_approved_child_does(child_first):
    store(S, thread_created("sthr_a"), asked := ask(thread="sthr_a"), idle(asked, thread="sthr_a"), confirm(asked))
    events = [running("sthr_a"), idle(asked)] if child_first else [idle(asked), running("sthr_a")]
    assert store(S, *events).state == "running"


def test_a_failed_child_stops_by_the_thread_list_and_fails_by_its_own_log():
    store(S, running(), thread_created("sthr_a"), running("sthr_a"))
    Thread.objects.update(status_heard_at=None, read_stamp=F("status_stamp"))
    snapshots.record_threads(S, [{"id": "sthr_a", "parent_thread_id": "sthr_0", "status": "idle"}], timezone.now())
    assert Thread.objects.get().status == "idle"
    assert plans.threads_of([S])[S][0].is_unread
    session = store(S, idle(reason="retries_exhausted"), log="sthr_a")
    assert (Thread.objects.get().state, session.state) == ("failed", "running")


def test_an_echo_that_names_the_coordinators_thread_does_not_make_it_a_child():
    store(S, running("sthr_0"), asked := ask(), confirm(asked, session_thread_id="sthr_0"))
    assert not Thread.objects.get().is_child


def test_a_coordinator_that_waits_for_its_subagent_has_not_finished():
    store(S, running(), thread_created("sthr_a"), running("sthr_a"), idle(thread="sthr_0"))
    assert Thread.objects.get(is_child=False).state == "idle"
    store(S, idle(thread="sthr_a"), idle())
    assert Thread.objects.get(is_child=False).state == "finished"


def test_a_session_object_that_an_event_overtook_does_not_turn_the_status_back():
    store(S, running(), idle())
    assert discover(S, status="running").state == "finished"


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=6) | st.sampled_from(["ask", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "event_ids", "list_cost", "amount", "text"]), inner, max_size=3)
    ),
    max_leaves=5,
)
FIELDS = (
    "name input content evaluated_permission session_thread_id stop_reason tool_use_id result usage budget title "
    "agent_name to_thread_id from_session_thread_id is_error deny_message"
)
misshapen = st.fixed_dictionaries(
    {"type": st.sampled_from([*CATEGORIES, "session.updated"]) | anything},
    optional={
        "id": st.just("x") | anything,
        "processed_at": st.sampled_from(["2026-03-02T10:00:00Z", "0001-01-01T00:00:00+05:00", "9999-12-31"]) | anything,
        **dict.fromkeys(FIELDS.split(), anything),
    },
)


@settings(max_examples=150)
@given(st.lists(misshapen | anything, max_size=4), st.sampled_from(["", "sthr_a"]))
def test_no_misshapen_event_stops_the_next_one(events, log):
    with transaction.atomic():
        store(S, *json.loads(json.dumps(events)), last := message(), log=log)
        assert Session.objects.get().events.filter(event_id=last["id"]).exists()
        transaction.set_rollback(True)


@pytest.mark.parametrize(("errors", "state"), [([], "ended"), ([fatal_error], "failed")])
def test_a_session_that_terminates_has_failed_only_after_a_fatal_error(errors, state):
    assert store(S, running(), *(error() for error in errors), event("session.status_terminated")).state == state


@pytest.mark.parametrize("order", [list, reversed])
def test_a_denial_is_no_error_and_a_failed_model_request_is_one(order):
    asked, forbidden, failed = ask(), call(permission="deny"), ask()
    events = [asked, confirm(asked, "deny"), forbidden, failed, confirm(failed), confirm(failed, "deny")]
    events += [result(each, is_error=True) for each in (asked, forbidden, failed)]
    events += [event("span.model_request_end", is_error=True), event("session.error")]
    assert [store(S, each) for each in order(events)][-1].error_count == 2


def test_a_deletion_ends_all_doubt_and_a_list_from_before_it_changes_nothing():
    discover(S)
    progress.read_failed(S, "Not found", None)
    asked_at = timezone.now()
    store(S, event("session.deleted"))
    snapshots.record_sessions([session_object(S, title="Renamed")], asked_at)
    progress.mark_behind([S], None)
    session = Session.objects.get()
    assert (session.state, session.behind_since, session.backlog) == ("deleted", None, Backlog.NOTHING)


def test_a_session_that_falls_behind_is_due_a_read_even_if_it_is_no_longer_live():
    discover(S)
    progress.mark_behind([S], None)
    assert Session.objects.get().backlog == Backlog.OPEN_LOG
