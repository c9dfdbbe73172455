import asyncio
from collections import defaultdict
from itertools import starmap

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.runtime import bus
from dashboard.store import models
from dashboard.store.database import write_order
from dashboard.store.ingest import storing
from dashboard.store.ingest.writer import MAX_QUEUED_BYTES, Writer, ingest_isolating_failures
from dashboard.trace.events import Event
from tests.support.events import discover, message

SIZES = st.lists(st.sampled_from([10, MAX_QUEUED_BYTES // 3, 5 * MAX_QUEUED_BYTES]), max_size=6)


def numbered(number, size):
    return Event.read("", {"id": str(number), "size": size})


async def stream(writer, name, sizes):
    def on_lost():
        raise AssertionError(name)

    for number, size in enumerate(sizes):
        await writer.put(name, numbered(number, size), size, is_watched=False, on_lost=on_lost)


@settings(max_examples=30)
@given(st.dictionaries(st.integers(), SIZES, max_size=30))
def test_every_event_is_committed_in_its_logs_order_and_within_the_limit(streams):
    writer, committed, progress = Writer("follower"), defaultdict(list), asyncio.Event()
    expected = {name: list(starmap(numbered, enumerate(sizes))) for name, sizes in streams.items() if sizes}

    async def commit(group):
        sizes = [event.data["size"] for job in group for event in job.events]
        assert sum(sizes) - max(sizes) < MAX_QUEUED_BYTES
        await asyncio.sleep(0)
        for job in group:
            committed[job.session_id] += job.events
        progress.set()

    async def run():
        async with asyncio.timeout(20), asyncio.TaskGroup() as tasks:
            running = tasks.create_task(writer.run())
            await asyncio.gather(*(stream(writer, name, sizes) for name, sizes in streams.items()))
            while committed != expected:
                await progress.wait()
                progress.clear()
            running.cancel()

    writer._commit = commit
    asyncio.run(run())


def test_one_large_event_fills_the_queue():
    async def run():
        writer = Writer("follower")
        await stream(writer, "large", [MAX_QUEUED_BYTES])
        assert not writer.is_behind
        with bus.wakeup_on(bus.INGEST_BEHIND) as announced:
            waiting = asyncio.create_task(stream(writer, "small", [10]))
            assert await announced.wait(20)
        assert writer.is_behind
        assert not waiting.done()

    asyncio.run(run())


def test_streams_stop_early_while_a_request_is_about_to_write(monkeypatch):
    monkeypatch.setattr(write_order, "_pauses", write_order._Pauses())
    monkeypatch.setattr(write_order, "_BEFORE_WRITE_SECONDS", 20)

    async def run():
        writer = Writer("follower")
        await stream(writer, "first", [MAX_QUEUED_BYTES // 4] * 2)
        write_order.expect_write()
        waiting = asyncio.create_task(stream(writer, "second", [10]))
        await asyncio.sleep(0)
        assert not waiting.done()

    asyncio.run(run())


def test_an_event_that_cannot_be_stored_costs_no_other_its_place(db, monkeypatch):
    def refusing(revision, event, now):
        if event.id == "bad":
            raise ValueError("unforeseen")

    monkeypatch.setattr(storing, "apply", refusing)
    batches = []
    for session_id, ids in {"sesn_1": ["a", "bad", "b"], "sesn_2": ["c"]}.items():
        events = [Event.read("", message(id=each)) for each in ids]
        batches.append(storing.Batch(discover(session_id).pk, events, records=[each.as_record() for each in events]))
    assert list(map(repr, ingest_isolating_failures(batches, None))) == ["ValueError('unforeseen')", "1"]
    assert [row.event_id for row in models.Event.objects.order_by("pk")] == ["a", "b", "c"]
    assert all(row.data["id"] == row.event_id for row in models.Event.objects.all())
