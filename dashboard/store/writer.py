"""The one writer of events. It commits together whatever has queued up, and waits for more only in a flood."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from django.db import OperationalError

from dashboard.bus import Alarm
from dashboard.store.ingest import Batch, ingest
from dashboard.store.revisions import LeaseLost
from dashboard.store.transactions import DatabaseThread

logger = logging.getLogger(__name__)

_GROUP_SIZE = 200
"""Events per commit. A decision waits for at most one such transaction."""
_MAX_QUEUED = 5_000
_FLOOD = 500
"""Events a second, past which a commit for each would take all of the processor."""
_GATHER_SECONDS = 0.04


class _Job(NamedTuple):
    batch: Batch
    done: asyncio.Future[int] | None = None
    on_lost: Callable[[], None] | None = None

    def finish(self, outcome: int | Exception) -> None:
        if self.on_lost and isinstance(outcome, Exception):
            self.on_lost()
        if self.done is None or self.done.done():
            return
        if isinstance(outcome, Exception):
            self.done.set_exception(outcome)
        else:
            self.done.set_result(outcome)


class Writer:
    def __init__(self, follower: str) -> None:
        self._follower = follower
        self._thread = DatabaseThread("writer", is_bulk=True)
        self._live: deque[_Job] = deque()
        self._history: deque[_Job] = deque()
        self._has_work = asyncio.Event()
        self._has_room = asyncio.Event()
        self._hurry = Alarm()
        self._arrivals: deque[float] = deque(maxlen=_FLOOD)

    @property
    def is_flooded(self) -> bool:
        return len(self._arrivals) == _FLOOD and time.monotonic() - self._arrivals[0] < 1

    async def put(self, batch: Batch, *, is_watched: bool, on_lost: Callable[[], None]) -> None:
        """Queues streamed events. If they cannot be stored, `on_lost` must have their log read."""
        while len(self._live) >= _MAX_QUEUED:
            self._has_room.clear()
            await self._has_room.wait()
        self._live.append(_Job(batch, on_lost=on_lost))
        self._arrivals.append(time.monotonic())
        if is_watched or len(self._live) >= _GROUP_SIZE:
            self._hurry.ring()
        self._has_work.set()

    async def store(self, batch: Batch) -> int:
        """Commits listed events, in turns with the streamed ones. Returns how many were news."""
        news, step = 0, _GROUP_SIZE // 2
        for start in range(0, len(batch.events), step):
            done = asyncio.get_running_loop().create_future()
            self._history.append(_Job(Batch(batch.session_id, batch.events[start : start + step]), done))
            self._has_work.set()
            news += await done
        return news

    async def run(self) -> None:
        async with self._thread:
            while True:
                await self._has_work.wait()
                if self.is_flooded and len(self._live) < _GROUP_SIZE and not self._history:
                    await self._hurry.wait(_GATHER_SECONDS)
                await self._commit(self._next_group())

    def _next_group(self) -> list[_Job]:
        listed = [self._history.popleft()] if self._history else []
        room = _GROUP_SIZE - sum(len(job.batch.events) for job in listed)
        streamed = [self._live.popleft() for _ in range(min(room, len(self._live)))]
        self._has_room.set()
        if not self._live and not self._history:
            self._has_work.clear()
        return streamed + listed

    async def _commit(self, group: list[_Job]) -> None:
        try:
            counts = await self._thread.run(ingest, [job.batch for job in group], self._follower)
        except Exception as error:
            if len(group) > 1 and not isinstance(error, OperationalError):
                for job in group:  # One session's fault must not cost the others their events.
                    await self._commit([job])
                return
            logger.error("Could not store events of %s: %r", group[0].batch.session_id, error)
            for job in group:
                job.finish(error)
            return
        for job, count in zip(group, counts, strict=True):
            job.finish(LeaseLost(job.batch.session_id) if count is None else count)
