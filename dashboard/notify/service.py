"""Runs in every process, so that a web server can say that the follower is dead."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial

from django.utils import timezone

from dashboard.notify import destinations, noticing, outbox
from dashboard.notify.channels import NO_ANSWER, SEND_SECONDS, Channel, configured
from dashboard.store.models import Session, Workspace
from dashboard.store.progress import CATCH_UP_TIME
from dashboard.store.transactions import DatabaseThread

logger = logging.getLogger(__name__)

_TICK = 0.5
_HOUR = 3600
_REST_AFTER_FAILURE = 5


@asynccontextmanager
async def alerting() -> AsyncIterator[None]:
    if not (channels := configured()):
        yield
        return
    async with DatabaseThread("alerts") as database:
        await database.run(destinations.register, channels)
        task = asyncio.create_task(_run(database, channels))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])


async def _run(database: DatabaseThread, channels: list[Channel]) -> None:
    started = timezone.now()
    with suppress(Exception):  # A database that fails is reported below.
        for channel in channels:
            if problem := await asyncio.wrap_future(channel.check()):
                await database.run(destinations.record, channel, problem)
        # What waited when the last process stopped may have been answered since.
        while timezone.now() < started + CATCH_UP_TIME and not await database.run(_has_caught_up, started):
            await asyncio.sleep(_TICK)
    lookout = noticing.Lookout([channel.digest for channel in channels])
    await asyncio.gather(
        _repeat(partial(database.run, lookout.look), _TICK),
        _repeat(partial(database.run, noticing.forget_old), _HOUR),
        *(_repeat(partial(_deliver, database, channel), _TICK) for channel in channels),
    )


def _has_caught_up(since: datetime) -> bool:
    has_swept = Workspace.objects.filter(swept_at__gt=since).exists()
    return has_swept and not Session.objects.filter(behind_since__isnull=False).exists()


async def _deliver(database: DatabaseThread, channel: Channel) -> None:
    if parcel := await database.run(outbox.claim, channel):
        problem = NO_ANSWER
        with suppress(TimeoutError):
            async with asyncio.timeout(SEND_SECONDS):
                problem = await asyncio.wrap_future(channel.send(parcel.message))
        # Left unsettled, the parcel would be sent again.
        await _until_done(partial(database.run, outbox.settle, channel, parcel, problem))


async def _repeat(work: Callable[[], Awaitable[None]], rest: float) -> None:
    while True:
        await _until_done(work)
        await asyncio.sleep(rest)


async def _until_done(work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await work()
        except Exception:
            logger.exception("Alerting failed")
            await asyncio.sleep(_REST_AFTER_FAILURE)
