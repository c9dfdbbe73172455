"""Lists a log to its end and stores it. This, not the stream, is what makes a log complete."""

from collections.abc import AsyncIterator
from typing import Any

from django.utils import timezone

from dashboard.follower.context import Context
from dashboard.store.ingest import snapshots, storing
from dashboard.store.sync import progress
from dashboard.store.sync.plans import ThreadPlan
from dashboard.trace.events import PRIMARY, Event
from dashboard.upstream.budget import Urgency
from dashboard.upstream.errors import ApiError

_OVERLAP = 15_000_000
"""Microseconds read again, because an event can join the list with a stamp that is some seconds old."""


async def read_primary(context: Context, session_id: str, urgency: Urgency) -> int:
    """Returns how many events were news."""
    mark = await context.database.run(progress.primary_mark, session_id)
    pages = context.api.events(session_id, PRIMARY, urgency, since=mark.read_stamp - _OVERLAP)
    news, newest_stamp = await _store(context, session_id, PRIMARY, pages)
    await context.database.run(progress.primary_read, session_id, mark, newest_stamp, context.id)
    return news


async def read_answers(context: Context, session_id: str, urgency: Urgency) -> None:
    """Finds out whether a call still waits. A queued answer has no stamp, so a list from a time may lack it."""
    types = ["user.tool_confirmation", "user.custom_tool_result"]
    await _store(context, session_id, PRIMARY, context.api.events(session_id, PRIMARY, urgency, types=types))
    await read_primary(context, session_id, urgency)


async def read_child(context: Context, session_id: str, thread: ThreadPlan, urgency: Urgency) -> int:
    try:
        news, _ = await _store(context, session_id, thread.id, context.api.events(session_id, thread.id, urgency))
    except ApiError as error:
        if error.status != 404:  # An outcome's grader is named as a thread, but need not have a log.
            raise
        news = 0
    await context.database.run(progress.child_read, session_id, thread.id, thread.status_stamp, context.id)
    return news


async def read_threads(context: Context, session_id: str, urgency: Urgency) -> None:
    asked_at = timezone.now()
    try:
        threads = await context.api.threads(session_id, urgency)
    except ApiError as error:
        if error.status != 404:  # The preview has this route only for those who were given multi-agent access.
            raise
        return
    await context.database.run(snapshots.record_threads, session_id, threads, asked_at, context.id)


async def _store(context: Context, session_id: str, log: str, pages: AsyncIterator[list[Any]]) -> tuple[int, int]:
    news = newest_stamp = 0
    async for page in pages:
        if page:
            unseen, stamp = await context.database.run(_sift, session_id, log, page)
            news += await context.writer.store(session_id, unseen)
            newest_stamp = max(newest_stamp, stamp)
    return news, newest_stamp


def _sift(session_id: str, log: str, page: list[Any]) -> tuple[list[Event], int]:
    """Most of a page has usually come by stream. Ruling that out holds up neither the loop nor the writer."""
    events = [Event.read(log, item) for item in page]
    return storing.unseen(session_id, events), max(event.stamp or 0 for event in events)
