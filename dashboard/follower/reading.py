"""Lists a log to its end and stores it. This, not the stream, is what makes a log complete."""

from collections.abc import AsyncIterator
from typing import Any

from django.utils import timezone

from dashboard.follower.context import Context
from dashboard.runtime.urgency import giving_way
from dashboard.store.ingest import snapshots, storing
from dashboard.store.sync import progress
from dashboard.store.sync.plans import ThreadPlan
from dashboard.trace.events import PRIMARY, Event
from dashboard.upstream.budget import Urgency
from dashboard.upstream.errors import ApiError

_OVERLAP = 15_000_000
"""Microseconds read again, because an event can appear in the list with a timestamp that is some seconds old."""


async def read_primary(context: Context, session_id: str, urgency: Urgency) -> int:
    """Returns how many events were new."""
    mark = await context.database.run(progress.read_start, session_id)
    pages = context.api.events(session_id, PRIMARY, urgency, since=mark.read_stamp - _OVERLAP)
    new_count, newest_stamp = await _store(context, session_id, PRIMARY, pages)
    await context.database.run(progress.primary_read, session_id, mark, newest_stamp, context.id)
    return new_count


async def read_answers(context: Context, session_id: str, urgency: Urgency) -> None:
    """Finds out whether a call still waits. A list filtered by time may lack a queued answer, which has no time."""
    types = ["user.tool_confirmation", "user.custom_tool_result"]
    await _store(context, session_id, PRIMARY, context.api.events(session_id, PRIMARY, urgency, types=types))
    await read_primary(context, session_id, urgency)


async def read_child(context: Context, session_id: str, thread: ThreadPlan, urgency: Urgency) -> int:
    try:
        new_count, _ = await _store(context, session_id, thread.id, context.api.events(session_id, thread.id, urgency))
    except ApiError as error:
        if error.status != 404:  # An outcome's grader is named as a thread, but need not have a log.
            raise
        new_count = 0
    await context.database.run(progress.child_read, session_id, thread.id, thread.status_stamp, context.id)
    return new_count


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
    new_count = newest_stamp = 0
    async for page in pages:
        if page:
            unseen, stamp = await context.database.run(_unstored, session_id, log, page)
            new_count += await context.writer.store(session_id, unseen)
            newest_stamp = max(newest_stamp, stamp)
    return new_count, newest_stamp


def _unstored(session_id: str, log: str, page: list[Any]) -> tuple[list[Event], int]:
    """Returns the page's unstored events and its newest timestamp. Runs off the event loop and the writer's thread."""
    events = [Event.read(log, item) for item in giving_way(page)]
    return storing.unseen(session_id, events), max(event.stamp or 0 for event in events)
