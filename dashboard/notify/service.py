"""Runs in every process, so that a web server can say that the follower is dead."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial

from django.conf import settings
from django.utils import timezone

from dashboard.notify import destinations, detection, messages, outbox, wording
from dashboard.notify.channels import NO_ANSWER, SEND_SECONDS, Channel, configured
from dashboard.runtime.retry import ExpectedError
from dashboard.runtime.tasks import every, keep_trying, supervising
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.database.write_check import write_problem
from dashboard.store.models import Session, Workspace
from dashboard.store.sync.progress import CATCH_UP_TIME

_TICK = 0.5
_HOUR = 3600
_MAX_RETRY_PAUSE = 120


@asynccontextmanager
async def alerting() -> AsyncIterator[None]:
    if not (channels := configured()):
        yield
        return
    async with DatabaseThread("alerts") as database:
        await database.run(destinations.register, channels)
        general = [channel for channel in channels if not channel.group]
        loops = {f"Alerting {each.name} to a database outage": partial(_report_outages, each) for each in general}
        async with supervising({"Alerting": partial(_run, database, channels), **loops}):
            yield


async def _run(database: DatabaseThread, channels: list[Channel]) -> None:
    started = timezone.now()
    for channel in channels:
        if problem := await asyncio.wrap_future(channel.check()):
            await database.run(destinations.record, channel, problem)
    # What waited when the last process stopped may have been answered since.
    while timezone.now() < started + CATCH_UP_TIME and not await database.run(_has_caught_up, started):
        await asyncio.sleep(_TICK)
    detector = detection.AlertDetector(channels)
    loops = {
        "Raising alerts": every(_TICK, database.run, detector.detect),
        "Removing old alerts": every(_HOUR, database.run, detection.forget_old),
        **{f"Alerting {channel.name}": every(_TICK, _deliver, database, channel) for channel in channels},
    }
    async with supervising(loops):
        await asyncio.Future()


def _has_caught_up(since: datetime) -> bool:
    has_swept = Workspace.objects.filter(swept_at__gt=since).exists()
    return has_swept and not Session.objects.filter(behind_since__isnull=False).exists()


async def _deliver(database: DatabaseThread, channel: Channel) -> None:
    if batch := await database.run(outbox.claim, channel):
        problem = await _send(channel, batch.message)
        # Left unsettled, the batch would be sent again.
        await keep_trying(partial(database.run, outbox.settle, channel, batch, problem), "Recording an alert")


async def _report_outages(channel: Channel) -> None:
    """Uses no database, so it cannot share the work with other processes: each one reports its own outage."""
    while True:
        problem, since = await _lasting_write_problem(), timezone.now()
        await _send_until_taken(channel, wording.database_failed(problem, since))
        while write_problem():
            await asyncio.sleep(_TICK)
        await _send_until_taken(channel, wording.database_recovered(since))


async def _lasting_write_problem() -> str:
    worked_at = time.monotonic()
    while True:
        if not (problem := write_problem()):
            worked_at = time.monotonic()
        elif time.monotonic() - worked_at >= settings.THREADBOARD_NOTIFY_BLIND_AFTER:
            return problem
        await asyncio.sleep(_TICK)


async def _send_until_taken(channel: Channel, message: messages.Message) -> None:
    async def send() -> None:
        if problem := await _send(channel, message):
            raise ExpectedError(problem)

    await keep_trying(send, f"Alert destination {channel.name}", _MAX_RETRY_PAUSE)


async def _send(channel: Channel, message: messages.Message) -> str:
    """Returns why the message did not arrive, or empty."""
    with suppress(TimeoutError):
        async with asyncio.timeout(SEND_SECONDS):
            return await asyncio.wrap_future(channel.send(message))
    return NO_ANSWER
