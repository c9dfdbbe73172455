import asyncio
import threading

import pytest
from django.db import connection

from dashboard.runtime import bus
from dashboard.store.database import write_order
from dashboard.store.database.transactions import DatabaseThread, writing
from dashboard.store.database.write_order import is_paused, pausing_bulk_work, pausing_for_other_processes
from tests.support.waiting import until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _long_pauses(monkeypatch):
    monkeypatch.setattr(write_order, "_pause", write_order.Pause())
    monkeypatch.setattr(write_order, "MAX_PAUSE_SECONDS", 20)


def write(then):
    with writing():
        then()


def test_bulk_work_waits_for_a_request_while_other_work_goes_on():
    order = []

    async def run():
        async with DatabaseThread("bulk", is_bulk=True) as bulk, DatabaseThread("sender") as sender:
            with pausing_bulk_work():
                reading = asyncio.create_task(bulk.run(order.append, "bulk"))
                await asyncio.sleep(0)
                await sender.run(write, lambda: order.append("sender"))
            await reading

    asyncio.run(run())
    assert order == ["sender", "bulk"]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Postgres locks rows, not the database.")
def test_bulk_work_that_has_begun_leaves_the_write_lock_to_a_request():
    order, has_begun = [], threading.Event()

    def prepare_and_write():
        has_begun.set()
        until(is_paused)
        write(lambda: order.append("bulk"))

    async def run():
        async with DatabaseThread("bulk", is_bulk=True) as bulk, DatabaseThread("request") as request:
            storing = asyncio.create_task(bulk.run(prepare_and_write))
            await asyncio.to_thread(has_begun.wait, 20)
            with pausing_bulk_work():
                await asyncio.to_thread(until, lambda: write_order._writer._waiters or order)
                await request.run(write, lambda: order.append("request"))
            await storing

    asyncio.run(run())
    assert order == ["request", "bulk"]


def test_requests_without_end_leave_bulk_work_a_share_of_the_time(monkeypatch):
    monkeypatch.setattr(write_order, "MAX_PAUSE_SECONDS", 3)
    monkeypatch.setattr(write_order, "MIN_WORK_SECONDS", 1)
    pause, seen = write_order.Pause(), []
    for now in range(100, 108):
        monkeypatch.setattr(write_order, "monotonic", lambda now=now: now)
        pause.end_in(3)
        seen.append(pause.is_on)
    assert seen == [True, True, True, False] * 2


def test_a_request_pauses_the_bulk_work_of_other_processes_until_it_ends(monkeypatch):
    async def run():
        sent = asyncio.Queue()
        with bus.listening(bus.EVERYTHING, sent.put_nowait), pausing_bulk_work():
            pass
        monkeypatch.setattr(write_order, "_pause", write_order.Pause())  # From here on, this is the other process.
        with pausing_for_other_processes():
            bus.deliver(*await sent.get())
            await asyncio.sleep(0)
            assert is_paused()
            bus.deliver(*await sent.get())
            await asyncio.to_thread(until, lambda: not is_paused(), 5)

    asyncio.run(run())
