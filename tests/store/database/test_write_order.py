import asyncio

import pytest
from django.db import connection

from dashboard.store.database import transactions
from dashboard.store.database.transactions import DatabaseThread, writing

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="Postgres locks rows, not the database."),
]


def test_the_write_that_follows_a_request_goes_before_bulk_work(monkeypatch):
    monkeypatch.setattr(transactions, "_sqlite_lock", lock := transactions._WriteLock())
    monkeypatch.setattr(transactions, "_FOLLOW_UP_SECONDS", 20)
    order = []

    def write(name):
        with writing():
            order.append(name)

    def follow_up():
        with writing():
            order.append("sender")
            lock._writer.notify()  # Stands for the end of the reservation.

    async def run():
        async with DatabaseThread("bulk", is_bulk=True) as bulk, DatabaseThread("sender") as sender:
            storing = asyncio.create_task(bulk.run(write, "bulk"))
            while not (lock._writer._waiters or storing.done()):
                await asyncio.sleep(0.001)
            await sender.run(follow_up)
            await storing

    write("request")
    asyncio.run(run())
    assert order == ["request", "sender", "bulk"]
