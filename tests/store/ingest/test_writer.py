from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from dashboard.store import models
from dashboard.store.ingest import storing
from dashboard.store.ingest.writer import StreamQueue, ingest_isolating_failures
from dashboard.trace.events import Event
from tests.support.events import discover, message

LOGS = {name: (lambda: None) for name in "abc"}
ADDING = st.tuples(st.sampled_from(sorted(LOGS)), st.integers(1, 60))


@given(st.lists(ADDING | st.tuples(st.none(), st.integers(1, 100))))
def test_runs_keep_every_event_in_its_logs_order(steps):
    runs, added, taken = StreamQueue(), defaultdict(list), []
    for log, count in [*steps, (None, 10**6)]:
        if log is None:
            # Copied, as the commit would read them: nothing may join a run afterwards.
            taken += [(run.session_id, list(run.events)) for run in runs.take(count)]
        for _ in range(count if log else 0):
            added[log].append(event := object())
            runs.add(log, event, LOGS[log])
        assert runs.size == sum(map(len, added.values())) - sum(len(events) for _, events in taken)
    assert {log: [event for of, events in taken if of == log for event in events] for log in added} == added


def test_the_events_of_one_log_share_a_run_while_they_wait():
    runs = StreamQueue()
    for number, log in enumerate("abab"):
        runs.add(log, number, LOGS[log])
    assert [run.events for run in runs.take(100)] == [[0, 2], [1, 3]]


def test_an_event_that_cannot_be_stored_costs_no_other_its_place(db, monkeypatch):
    def refusing(revision, event, now):
        if event.id == "bad":
            raise ValueError("unforeseen")

    monkeypatch.setattr(storing, "_apply", refusing)
    batches = [
        storing.Batch(discover(session_id).pk, [Event.read("", message(id=each)) for each in ids])
        for session_id, ids in {"sesn_1": ["a", "bad", "b"], "sesn_2": ["c"]}.items()
    ]
    assert list(map(repr, ingest_isolating_failures(batches, None))) == ["ValueError('unforeseen')", "1"]
    assert list(models.Event.objects.order_by("pk").values_list("event_id", flat=True)) == ["a", "b", "c"]
