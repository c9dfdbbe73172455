from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from dashboard.follower import history, scheduler
from dashboard.store.ingest import writer
from dashboard.store.ingest.storing import ingest
from dashboard.store.models import Session, Thread
from dashboard.store.sync.status import mark_watched, sync_status
from tests.support.following import in_inbox, request_with, stored
from tests.support.waiting import until

LONG_AGO = timezone.now() - timedelta(days=30)


@pytest.fixture
def rare_rereads(monkeypatch):
    """As with hundreds of sessions, where minutes pass before a log is listed on a timer."""
    monkeypatch.setattr(scheduler, "_PACE", dict.fromkeys(scheduler._PACE, (0.1, 600)))


def say(text="Hello", **fields):
    return {"type": "agent.message", "content": [{"type": "text", "text": text}], **fields}


@pytest.mark.parametrize("rig", ["current", "preview"], indirect=True)
@pytest.mark.parametrize("max_streams", [500, 0])
def test_a_multi_agent_session_is_mirrored_log_by_log(rig, settings, max_streams):
    settings.THREADBOARD_MAX_STREAMS = max_streams
    rig.start()
    session_id = rig.sim.play("code_review")
    (call_id,) = rig.sim.waiting(session_id)
    request_with(call_id, in_inbox=True, agent_name="reviewer")
    rig.sim.answer(session_id, call_id, "allow")
    rig.until_mirrored(session_id)
    assert request_with(call_id, state="answered").decided_by["type"] == "outside"
    until(Session.objects.filter(state="finished").exists)
    expected = {(thread["id"], thread["status"]) for thread in rig.sim.threads(session_id)}
    until(lambda: set(Thread.objects.values_list("thread_id", "status")) == expected)
    assert bool(rig.requests_to("GET", "/stream")) == bool(max_streams)


def test_old_and_archived_sessions_come_in_and_the_inbox_is_trusted_only_then(rig):
    old, archived = rig.sim.create_session(created_at=LONG_AGO), rig.sim.play("release_notes")
    rig.sim.archive_session(archived)
    rig.sim.faults.refuse(500, times=None, path=f"{old}/events")
    rig.start()
    rig.until_mirrored(archived)
    status = until(lambda: (status := sync_status()).failing and status.swept_at and status)
    assert (status.is_trusted, status.history_left > 0, status.failing[0].pk) == (False, True, old)
    rig.sim.faults.clear()
    until(lambda: (status := sync_status()).is_trusted and not status.history_left)
    assert Session.objects.get(pk=archived).state == "archived"


@pytest.mark.parametrize(("status", "is_soon"), [(401, True), (529, True), (400, False)])
def test_history_is_tried_again_soon_after_a_failure_that_is_not_the_sessions(rig, monkeypatch, status, is_soon):
    monkeypatch.setattr(history, "_RETRY_SECONDS", (600,))
    old = rig.sim.create_session(created_at=LONG_AGO)
    rig.sim.faults.refuse(status, times=None, path=f"{old}/events")
    rig.start()
    retry_at = until(Session.objects.values_list("retry_at", flat=True).first)
    assert ((retry_at - timezone.now()).total_seconds() < 60) == is_soon


def test_a_long_log_with_shared_stamps_survives_a_failing_page(rig):
    session_id = rig.sim.create_session()
    start = timezone.now() - timedelta(minutes=5)
    for number in range(2500):
        rig.sim.emit(
            session_id, say(str(number), processed_at=(start + timedelta(milliseconds=number // 3)).isoformat())
        )
    rig.sim.faults.delay(0.5, times=2, path="/events$")
    rig.start()
    until(Session.objects.filter(event_count__gt=0).exists)
    rig.sim.faults.refuse(500, path="/events$")
    rig.until_mirrored(session_id)
    assert ["page" in got.query for got in rig.sim.received if got.status == 500] == [True]


@pytest.mark.parametrize("mid_frame", [False, True])
def test_what_happened_while_the_stream_was_cut_is_caught_up(rig, mid_frame):
    session_id = rig.followed_session()
    rig.sim.faults.cut_streams(mid_frame=mid_frame)
    in_inbox(rig.sim.ask(session_id))
    rig.until_mirrored(session_id)
    until(lambda: rig.sim.open_streams(session_id))


def test_a_stream_that_only_keeps_alive_is_found_out_and_replaced(rig):
    session_id = rig.followed_session()
    rig.sim.faults.stall_streams()
    in_inbox(rig.sim.ask(session_id))
    until(lambda: len(rig.requests_to("GET", "/stream")) > 1)


def test_a_stream_that_stalls_just_before_its_session_asks_does_not_count_as_keeping_up(rig, rare_rereads):
    session_id = rig.followed_session()
    primary = rig.sim.threads(session_id)[0]["id"]
    rig.sim.emit(session_id, {"type": "session.status_running"})
    rig.sim.emit(session_id, {"type": "session.thread_status_running", "session_thread_id": primary})
    polls = len(rig.requests_to("GET", "/sessions"))
    until(lambda: len(rig.requests_to("GET", "/sessions")) > polls + 4)
    rig.sim.emit(session_id, say())
    rig.until_mirrored(session_id)
    rig.sim.faults.stall_streams()
    in_inbox(rig.sim.ask(session_id))


def test_a_streamed_request_whose_commit_fails_is_read_again(rig, rare_rereads, monkeypatch):
    session_id = rig.followed_session()
    rig.sim.faults.refuse(500, times=None, path="/sessions$")  # So that no poll can give the loss away.
    failures = [OperationalError("The database restarted.")]

    def ingest_but_once(batches, *more):
        if failures and any(event.call_id for batch in batches for event in batch.events):
            raise failures.pop()
        return ingest(batches, *more)

    monkeypatch.setattr(writer, "ingest", ingest_but_once)
    in_inbox(rig.sim.ask(session_id, idle=False))
    assert not failures


def test_the_inbox_is_not_trusted_while_a_woken_session_cannot_be_read_in_time(rig):
    session_id = rig.followed_session(timeout=60)
    until(lambda: sync_status().is_trusted)
    rig.sim.faults.stall_streams()
    rig.sim.faults.delay(25, times=None, path="/events$")
    rig.sim.ask(session_id)
    assert until(lambda: sync_status().unchecked) == 1


@pytest.mark.parametrize("status", [429, 500])
def test_a_session_whose_stream_never_opens_is_polled(rig, status):
    rig.sim.faults.refuse(status, times=None, path="/stream")
    session_id = rig.sim.create_session()
    rig.start()
    in_inbox(rig.sim.ask(session_id))


def test_broken_frames_and_awkward_text_stop_nothing(rig):
    session_id = rig.followed_session()
    rig.sim.faults.send_raw(session_id, b'event: message\ndata: {"cut\n\n')
    rig.sim.faults.send_raw(session_id, b'data: {"type": "event_start", "event": {"id": "sevt_final"}}\n\n')
    for event in (
        say("nul \x00, half \ud83d", id="sevt_final"),
        say("\u2028"),
        say("x" * 8_000_000),
        {"type": "novel"},
    ):
        rig.sim.emit(session_id, event)
    in_inbox(rig.sim.ask(session_id))
    rig.until_mirrored(session_id)


def test_one_failing_session_stops_no_other_and_is_named(rig):
    failing = rig.sim.create_session()
    rig.sim.faults.refuse(500, times=None, path=failing)
    in_inbox(rig.sim.ask(rig.followed_session()))
    assert "500" in until(lambda: sync_status().failing)[0].problem
    assert not sync_status().is_trusted


def test_an_old_idle_session_that_wakes_is_found_among_two_thousand_during_a_backfill(rig, settings):
    """At the default budget the backfill takes many minutes, so passing means that the sweep went ahead of it."""
    settings.THREADBOARD_READS_PER_MINUTE = 300
    ids = [rig.sim.create_session(created_at=LONG_AGO + timedelta(seconds=number)) for number in range(2000)]
    rig.start()
    until(lambda: sync_status().swept_at, timeout=60)
    in_inbox(rig.sim.ask(ids[0]), timeout=60)
    assert sync_status().history_left > 1500
    assert not sync_status().is_trusted


def test_opening_an_old_session_reads_it_ahead_of_the_backlog(rig, settings):
    settings.THREADBOARD_READS_PER_MINUTE = 300
    ids = [rig.sim.create_session(created_at=LONG_AGO + timedelta(seconds=number)) for number in range(300)]
    rig.start()
    until(Session.objects.filter(pk=ids[0]).exists)
    mark_watched(ids[0])
    until(Thread.objects.filter(session_id=ids[0]).exists)
    assert sync_status().history_left > 200


def test_the_last_stream_goes_to_a_session_at_work(rig, settings):
    settings.THREADBOARD_MAX_STREAMS = 1
    resting, working = rig.followed_session(), rig.sim.create_session()
    rig.sim.emit(working, {"type": "session.status_running"})
    until(lambda: (rig.sim.open_streams(resting), rig.sim.open_streams(working)) == (0, 1))


def test_a_restart_catches_up_on_what_was_asked_and_answered_meanwhile(rig):
    session_id = rig.followed_session()
    in_inbox(first := rig.sim.ask(session_id))
    rig.stop()
    assert "No follower" in sync_status().problem
    rig.sim.answer(session_id, first, "deny")
    second = rig.sim.ask(session_id)
    rig.start()
    in_inbox(second)
    assert request_with(first, state="answered").result == "deny"
    rig.until_mirrored(session_id)


@pytest.mark.parametrize("while_following", [True, False])
def test_deleting_a_session_upstream_deletes_nothing_here(rig, while_following):
    session_id = rig.followed_session()
    in_inbox(call_id := rig.sim.ask(session_id))
    rig.until_mirrored(session_id)
    before = stored(session_id)
    if not while_following:
        rig.stop()
    rig.sim.delete_session(session_id)
    if not while_following:
        rig.start()
    request_with(call_id, state="closed", closure="deleted")
    until(lambda: sync_status().is_trusted)
    assert Session.objects.get().state == "deleted"
    assert stored(session_id)[: len(before)] == before


@pytest.mark.parametrize(
    ("status", "retry_after", "cause"),
    [(401, None, "refused the key"), (429, 1.5, "rate limit"), (529, None, "overloaded")],
)
def test_a_failing_api_is_reported_with_its_cause_until_it_recovers(rig, status, retry_after, cause):
    rig.start()
    until(lambda: sync_status().is_trusted)
    rig.sim.faults.refuse(status, times=None, retry_after=retry_after)
    until(lambda: cause in sync_status().problem)
    assert sync_status().synced_at
    rig.sim.faults.clear()
    until(lambda: sync_status().is_trusted)


def test_an_unreachable_api_is_reported(rig):
    rig.server.stop()
    rig.start()
    until(lambda: "unreachable" in sync_status().problem)


def test_lists_without_data_are_empty(rig):
    rig.sim.faults.omit_empty_data()
    rig.start()
    until(lambda: sync_status().is_trusted)
    in_inbox(rig.sim.ask(rig.followed_session()))
