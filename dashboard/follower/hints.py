"""Reads the sessions that webhooks name, ahead of the sweep. The sweep finds whatever is missed here."""

import asyncio
from collections.abc import Awaitable, Callable

from django.utils import timezone

from dashboard.follower.context import Context
from dashboard.runtime import bus
from dashboard.runtime.tasks import FailureLog
from dashboard.store.ingest.snapshots import MAX_OBJECT_LAG
from dashboard.store.models import ReadHint
from dashboard.store.sync import hints
from dashboard.upstream.bucket import Bucket
from dashboard.upstream.errors import ApiError

_BUDGET_SHARE = 0.2
_CHECK_SECONDS = 1


class HintReader:
    def __init__(self, context: Context, refresh: Callable[[str], Awaitable[bool]]) -> None:
        """`refresh` reads and stores a session's object, and returns whether it had changed."""
        self._run = context.database.run
        self._refresh = refresh
        self._share = Bucket(_BUDGET_SHARE * 60 * context.budget.bucket.per_second)
        self._failures = FailureLog("Reading a session that a webhook named")

    async def run(self) -> None:
        with bus.wakeup_on(bus.HINTS) as wakeup:
            while True:
                if not (hint := await self._run(hints.next_due)):
                    await wakeup.wait(_CHECK_SECONDS)
                elif wait := await self._share.take(leaving=0):
                    await asyncio.sleep(wait)
                else:
                    await self._read(hint)

    async def _read(self, hint: ReadHint) -> None:
        may_lag = timezone.now() < hint.received_at + MAX_OBJECT_LAG
        try:
            has_changed = await self._refresh(hint.pk)
        except ApiError as error:
            has_changed = False
            if error.status != 404:  # The sweep decides whether a session was deleted.
                self._failures.add(error)
        await self._run(hints.finish, hint, MAX_OBJECT_LAG if may_lag and not has_changed else None)
