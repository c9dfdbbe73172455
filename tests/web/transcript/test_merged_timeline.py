import json
from collections import Counter

import pytest

from dashboard.store.ingest.snapshots import record_sessions
from dashboard.store.models import MergedTimeline
from dashboard.store.sessions import merged_timelines
from dashboard.store.sessions import timeline as reading
from dashboard.trace import merging
from dashboard.trace.fields import to_stamp
from tests.benchmarks.corpus import Corpus
from tests.support.events import START, call, message, result, store
from tests.web.transcript.test_timeline import SECOND, at, drawn, fetch
from tests.web.transcript.test_timeline import end as model_end
from tests.web.transcript.test_timeline import start as model_start

S = "sesn_000001"


@pytest.fixture
def exact(viewer, monkeypatch):
    """A session's unmerged timeline, after which the limits are lowered so that it counts as long."""
    session, _, logs = Corpus().session(1, START, 1000, 4)
    record_sessions([session], START)
    for log, events in logs.items():
        store(S, *events, log=log)
    answer = fetch(viewer, S)
    monkeypatch.setattr(merging, "MAX_SPANS", 100)
    monkeypatch.setattr(merging, "MAX_NOTABLE_SPANS", 40)
    monkeypatch.setattr(merged_timelines, "MIN_EVENTS", 500)
    return answer


def rows(answer):
    return [(thread, *row) for thread, own in answer["spans"] for row in own if row[2] not in ("resume", "rest")]


def totals(answer):
    found = Counter()
    for thread, _, _, kind, _, length, _, outcome, *merged in rows(answer):
        count, busy, *_ = merged[0] if merged else (1, length or 0)
        found.update({(thread, kind, outcome, "count"): count, (thread, kind, outcome, "time"): busy})
    return found


def test_merging_keeps_every_total_and_each_failure(viewer, exact):
    merged = fetch(viewer, S)
    assert len(rows(merged)) < 120 < 500 < len(rows(exact))
    assert totals(merged) == totals(exact)
    failures = {row for row in rows(exact) if row[7] == "failed"}
    assert failures
    assert all(row in rows(merged) for row in failures)


def test_a_page_starts_from_the_stored_spans_and_is_told_to_catch_up(viewer, exact):
    computed = fetch(viewer, S)
    assert [merged_timelines.merge_some(), merged_timelines.merge_some()] == [True, False]
    store(S, late := message(**at(5000)), log="sthr_1_1")
    first = fetch(viewer, S)
    assert (first["spans"], first["isBehind"]) == (computed["spans"], True)
    for answer in (fetch(viewer, S, first["change"]), viewer.get(f"/sessions/{S}/timeline/?afresh").json()):
        assert late["id"] in [row[2] for row in rows(answer)]
        assert not answer["isBehind"]


def test_zooming_in_gives_the_exact_spans_of_a_time_that_is_short_enough(viewer, exact, monkeypatch):
    start, end = 400 * SECOND, 460 * SECOND
    address, query = f"/sessions/{S}/timeline/detail/", {"from": to_stamp(START) + start, "to": to_stamp(START) + end}
    found = {(thread, position + start, *rest) for thread, position, *rest in rows(viewer.get(address, query).json())}
    assert found == {row for row in rows(exact) if start - (row[5] or 0) <= row[1] + row[4] <= end} != set()
    monkeypatch.setattr(reading, "MAX_DETAIL_EVENTS", 10)
    assert viewer.get(address, query).json()["spans"] is None
    assert viewer.get(address, {"from": "x"}).status_code == 400


@pytest.mark.parametrize(("quiet", "busy"), [("", "sthr_a"), ("sthr_a", "")])
@pytest.mark.parametrize("second", [2, 50, 98])
def test_zooming_into_a_long_call_shows_it_however_much_other_threads_log(viewer, monkeypatch, quiet, busy, second):
    monkeypatch.setattr(reading, "_EVENTS_AROUND", 5)
    called = call(**at(1))
    store(S, model_start(0), model_end(1), called, result(called, **at(100)), model_start(101), log=quiet)
    store(S, *(message(**at(number)) for number in range(110)), log=busy)
    start = to_stamp(START) + second * SECOND
    answer = viewer.get(f"/sessions/{S}/timeline/detail/", {"from": start, "to": start + SECOND}).json()
    assert drawn(answer, quiet) == [("tool", 1 - second, 99, "")]


def test_spans_that_were_stored_without_their_shared_time_still_open(viewer, exact):
    merged_timelines.merge_some()
    threads = json.loads(MergedTimeline.objects.get().raw)
    older = {thread: [[*span[:-1], span[-1] and span[-1][:3]] for span in spans] for thread, spans in threads.items()}
    MergedTimeline.objects.update(raw=json.dumps(older))
    assert totals(fetch(viewer, S)) == totals(exact)
