import asyncio
import random
from contextvars import Context

import pytest
from django.db import connection

from dashboard.runtime import bus, urgency
from dashboard.runtime.urgency import urgent
from dashboard.store.database import write_order
from dashboard.store.database.transactions import DatabaseThread, writing
from dashboard.store.database.write_order import (
    expect_write,
    is_paused,
    note_decision_sent,
    pausing_for_other_processes,
)
from dashboard.store.models import Session
from tests.support.waiting import until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _long_pauses(monkeypatch):
    monkeypatch.setattr(write_order, "_pauses", write_order._Pauses())
    monkeypatch.setattr(write_order, "MAX_PAUSE_SECONDS", 20)
    monkeypatch.setattr(write_order, "_BEFORE_WRITE_SECONDS", 20)
    monkeypatch.setattr(write_order, "_AFTER_WRITE_SECONDS", 0)


def write(then=lambda: None):
    with writing():
        then()


def end_pauses():
    write_order._pauses = write_order._Pauses()


def test_bulk_work_waits_for_a_request_while_other_work_goes_on():
    order = []

    async def run():
        async with DatabaseThread("bulk", is_bulk=True) as bulk, DatabaseThread("sender") as sender:
            expect_write()
            reading = asyncio.create_task(bulk.run(order.append, "bulk"))
            await asyncio.sleep(0)
            await sender.run(write, lambda: order.append("sender"))
            end_pauses()
            await reading

    asyncio.run(run())
    assert order == ["sender", "bulk"]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Postgres locks rows, not the database.")
def test_bulk_work_that_has_begun_leaves_the_write_lock_to_a_request():
    order = []

    def prepare_and_write():
        expect_write()
        write(lambda: order.append("bulk"))

    async def run():
        async with DatabaseThread("bulk", is_bulk=True) as bulk, DatabaseThread("sender") as sender:
            storing = asyncio.create_task(bulk.run(prepare_and_write))
            await asyncio.to_thread(until, lambda: write_order._writer._waiters or order)
            await sender.run(write, lambda: order.append("sender"))
            end_pauses()
            await storing

    asyncio.run(run())
    assert order == ["sender", "bulk"]


def test_a_requests_write_pauses_only_while_it_lasts_and_ends_no_other_pause():
    seen = []
    write(lambda: seen.append(is_paused()))
    seen.append(is_paused())
    Context().run(expect_write)
    write()
    assert [*seen, is_paused()] == [True, False, True]


def test_bulk_work_goes_on_once_the_expected_write_is_done():
    def request():
        expect_write()
        was_paused = is_paused()
        write()
        return was_paused, is_paused()

    assert Context().run(request) == (True, False)


def test_the_pause_after_a_write_ends_once_the_decision_is_sent_and_a_write_under_way_keeps_its_own(monkeypatch):
    monkeypatch.setattr(write_order, "_AFTER_WRITE_SECONDS", 20)
    seen = []
    write(lambda: (note_decision_sent(), seen.append(is_paused())))
    seen.append(is_paused())
    note_decision_sent()
    assert [*seen, is_paused()] == [True, True, False]


@pytest.mark.parametrize("seed", range(5))
def test_no_run_of_requests_leaves_bulk_work_less_than_a_quarter_of_the_time(monkeypatch, seed):
    chance, now, worked, next_request = random.Random(seed), 0, 0, 0

    def pass_time(seconds):
        nonlocal now, next_request
        now += seconds
        if now >= next_request:
            write_order._pauses.set(str(now), lasts := chance.uniform(0.01, 0.3))
            next_request = now + lasts + chance.choice([-0.01, 0.001, 0.005])

    monkeypatch.setattr(write_order, "MAX_PAUSE_SECONDS", 0.3)
    monkeypatch.setattr(write_order, "monotonic", lambda: now)
    monkeypatch.setattr(write_order, "_this_thread", write_order._ThreadState())
    write_order.mark_background_thread(is_bulk=True, gives_way=False)
    while now < 30:
        write_order.wait_while_paused(pass_time)
        pass_time(0.001)
        worked += 0.001
    assert 0.24 < worked / now < 0.4


def test_a_write_pauses_the_bulk_work_of_other_processes_while_it_lasts():
    async def run():
        sent, seen = asyncio.Queue(), []
        with bus.listening(bus.EVERYTHING, sent.put_nowait), write_order.write_turn():
            pass
        end_pauses()  # From here on, this is the other process.
        with pausing_for_other_processes():
            for _ in range(3):
                bus.deliver(*await sent.get())
                await asyncio.sleep(0)
                seen.append(is_paused())
        return seen

    assert asyncio.run(run()) == [True, True, False]


@pytest.mark.parametrize("work", [Session.objects.count, write])
def test_bulk_work_gives_way_to_urgent_work_that_runs_on_another_thread(monkeypatch, work):
    monkeypatch.setattr(urgency, "MAX_WAIT_SECONDS", 20)

    async def scenario():
        async with (
            DatabaseThread("bulk", is_bulk=True) as bulk,
            DatabaseThread("writer", is_bulk=True, has_urgent_work=True) as writer,
        ):
            with urgent():
                waiting = asyncio.create_task(bulk.run(work))
                await asyncio.to_thread(until, lambda: urgency._ended._waiters or waiting.done())
                await asyncio.wait_for(writer.run(write, Session.objects.count), 10)
                assert not waiting.done()
            await asyncio.wait_for(waiting, 10)

    asyncio.run(scenario())


def test_a_write_that_has_begun_does_not_wait_for_urgent_work(monkeypatch):
    monkeypatch.setattr(urgency, "MAX_WAIT_SECONDS", 20)

    def count_during_urgent_work():
        with urgent(), writing():
            return Session.objects.count()

    async def scenario():
        async with DatabaseThread("bulk", is_bulk=True) as bulk:
            await asyncio.wait_for(bulk.run(write, count_during_urgent_work), 10)

    asyncio.run(scenario())
