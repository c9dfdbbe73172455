import json

import pytest

from dashboard.store.database.revisions import revising_one
from dashboard.store.ingest.snapshots import record_deletion
from dashboard.store.models import Session, Thread
from tests.store.archive.files import load
from tests.support.events import ask, event, idle, running, store, thread_created

pytestmark = pytest.mark.django_db
S = "sesn_1"


def states():
    return dict(Thread.objects.values_list("thread_id", "state"))


def delegated():
    """The coordinator has ended its turn, and waits for `a` and `b`."""
    started = [each for name in "ab" for each in (thread_created(name), running(name))]
    return [running(), running("lead"), *started, idle(thread="lead")]


def interrupt(thread=None):
    return event("user.interrupt", session_thread_id=thread)


def waiting():
    return [*delegated(), idle(thread="b"), asked := ask(thread="a"), idle(asked, thread="a"), idle(asked)]


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (lambda: [idle(thread="a"), idle(), interrupt()], ("finished", "finished")),
        (lambda: [interrupt(), idle(thread="a"), idle(), interrupt()], ("interrupted", "interrupted")),
        (lambda: [interrupt("b"), idle(thread="a"), idle()], ("finished", "finished")),
        (
            lambda: [interrupt("a"), idle(thread="a"), running("lead"), idle(thread="lead"), idle()],
            ("finished", "interrupted"),
        ),
        (lambda: [interrupt(), idle(thread="a"), running("a"), idle(thread="a"), idle()], ("finished", "finished")),
        (
            lambda: [idle(thread="a", reason="budget_reached"), idle(reason="budget_reached")],
            ("out_of_budget", "out_of_budget"),
        ),
    ],
)
def test_only_a_thread_that_ended_its_work_has_finished(order, ending, expected):
    for each in order([*delegated(), idle(thread="b"), *ending()]):
        store(S, each)
    assert states() == {"lead": expected[0], "a": expected[1], "b": "finished"}
    assert Session.objects.get().state == expected[0]


def test_an_interrupted_session_has_not_finished_until_a_later_turn_does():
    assert store(S, running(), interrupt(), idle()).state == "interrupted"
    assert store(S, running(), idle()).state == "finished"


def test_an_interrupt_ends_no_workflow_run():
    run = event("workflow_run.created", workflow_run_id="wrun_1")
    assert store(S, running(), run, interrupt(), idle()).state == "running"


def test_a_deleted_session_keeps_no_waiting_thread():
    store(S, *waiting())
    assert states()["a"] == "waiting"
    record_deletion(S)
    assert states() == {"lead": "idle", "a": "ended", "b": "finished"}


def test_a_session_saved_while_it_waited_neither_waits_nor_has_finished():
    session = load(json.dumps(waiting()).encode())
    with revising_one(session.pk) as revision:
        revision.mark_state_stale()
    assert (Session.objects.get().state, states()) == ("idle", {"lead": "idle", "a": "idle", "b": "finished"})
