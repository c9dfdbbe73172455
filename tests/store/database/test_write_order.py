import asyncio
import time

import pytest
from django.db import connection

from dashboard.store.database import transactions
from dashboard.store.database.transactions import DatabaseThread, expect_write, writing
from tests.support.waiting import until

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="Postgres locks rows, not the database."),
]


@pytest.fixture
def lock(monkeypatch):
    monkeypatch.setattr(transactions, "_sqlite_lock", lock := transactions._WriteLock())
    monkeypatch.setattr(transactions, "_FIRST_WRITE_SECONDS", 20)
    monkeypatch.setattr(transactions, "_NEXT_WRITE_SECONDS", 20)
    return lock


def write(then=lambda: None):
    with writing():
        then()


@pytest.mark.parametrize("request_step", [expect_write, write])
def test_bulk_work_waits_for_the_write_that_follows_a_request(lock, monkeypatch, request_step):
    monkeypatch.setattr(transactions, "MAX_BULK_WAIT_SECONDS", 20)
    order = []

    def send_and_end_reservation():
        order.append("sender")
        lock._reserved_until = 0
        lock._writer.notify()

    async def run():
        async with DatabaseThread("bulk", is_bulk=True) as bulk, DatabaseThread("sender") as sender:
            storing = asyncio.create_task(bulk.run(write, lambda: order.append("bulk")))
            await asyncio.to_thread(until, lambda: lock._writer._waiters or order)
            await sender.run(write, send_and_end_reservation)
            await storing

    request_step()
    asyncio.run(run())
    assert order == ["sender", "bulk"]


def test_bulk_work_goes_on_while_the_lock_stays_reserved(lock):
    async def run():
        async with DatabaseThread("bulk", is_bulk=True) as bulk:
            await bulk.run(write)

    expect_write()
    asyncio.run(run())
    assert lock._reserved_until > time.monotonic()
