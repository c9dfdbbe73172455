import asyncio
import time
from datetime import timedelta

from asgiref.sync import async_to_sync, sync_to_async
from django.contrib.sessions.models import Session as Login
from django.utils import timezone

from dashboard import housekeeping
from dashboard.runtime import bus
from dashboard.store.database.transactions import DatabaseThread
from tests.support.waiting import until


def test_batches_are_far_apart_while_any_writer_is_behind(monkeypatch):
    monkeypatch.setattr(housekeeping, "BEHIND_SECONDS", 0.05)
    began_at, busy_gap = [], 0.3

    async def run():
        async def announce():
            while len(began_at) < 3:
                bus.deliver(bus.INGEST_BEHIND, None)  # As from another process.
                await asyncio.sleep(0)

        def batch():
            began_at.append(time.monotonic())
            return True

        async with DatabaseThread("test") as database, asyncio.timeout(20):
            batches = asyncio.create_task(housekeeping._Batches(database).repeat(batch, rest=0, busy_gap=busy_gap))
            await announce()
            batches.cancel()

    asyncio.run(run())
    assert began_at[2] - began_at[0] > busy_gap


def test_expired_logins_are_removed(transactional_db):
    now, hour = timezone.now(), timedelta(hours=1)
    Login.objects.bulk_create(Login(pk=f"expired{number}", expire_date=now - hour) for number in range(600))
    Login.objects.create(pk="current", expire_date=now + hour)

    async def run():
        async with housekeeping.housekeeping():
            await sync_to_async(until)(lambda: Login.objects.count() <= 1)

    async_to_sync(run)()
    assert Login.objects.get().pk == "current"
