"""Keeps the deadline's clock, which runs only while a person could answer a call.

Each web process writes the time once a second. A time without such writes becomes a `DeadlinePause`, whatever its
cause: a stop, a crash, a database that cannot be written, or a key of another workspace.
"""

import asyncio
from datetime import datetime

from django.db.models import Min
from django.utils import timezone

from dashboard.actions import rules
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.models import DeadlinePause, Policy, ToolRequest
from dashboard.store.models.rules import MAX_TICK_GAP
from dashboard.store.sync import workspace

_TICK_SECONDS = 1


async def count_answerable_time() -> None:
    """Ticks once a second. Only processes that serve pages run it."""
    async with DatabaseThread("deadline") as database:
        await database.run(tick, is_first=True)
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await database.run(tick)


def tick(*, is_first: bool = False) -> None:
    """The time before a process's first tick never counts, however quick the restart was."""
    if not Policy.get().has_deadline:
        return
    if workspace.mismatch():
        _stop_clock()
        return
    with rules.locked_policy() as policy:
        now = timezone.now()
        if is_first or policy.is_clock_stopped or now - policy.counted_until > MAX_TICK_GAP:
            _add_pause(policy.counted_until, now)
            rules.redraw_cards()
        Policy.objects.update(answerable_at=now, is_clock_stopped=False)  # `save` would move `changed_at`.


def _stop_clock() -> None:
    with rules.locked_policy() as policy:
        if not policy.is_clock_stopped:
            Policy.objects.update(is_clock_stopped=True)
            rules.redraw_cards()


def _add_pause(started_at: datetime, ended_at: datetime) -> None:
    DeadlinePause.objects.create(started_at=started_at, ended_at=ended_at)
    oldest = ToolRequest.objects.open().aggregate(due_at=Min("due_at"))["due_at"]
    DeadlinePause.objects.filter(ended_at__lt=oldest or started_at).delete()
