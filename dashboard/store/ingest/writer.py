"""The one writer of events. It commits together whatever has queued up, and waits for more only under heavy load."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from django.db import InterfaceError, OperationalError

from dashboard.runtime.bus import Wakeup
from dashboard.store.database.revisions import LeaseLost
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.ingest.storing import Batch, ingest
from dashboard.trace.events import Event

logger = logging.getLogger(__name__)

_MAX_GROUP_EVENTS = 100
"""Events per commit. A decision waits for at most one such transaction."""
_MAX_QUEUED_GROUPS = 5
_MAX_RUN_EVENTS = 40
_MAX_QUEUED = 5_000
_HEAVY_LOAD_RATE = 500
"""Events a second, past which a commit for each would take all of the processor."""
_GATHER_SECONDS = 0.04


@dataclass(eq=False)
class _Job:
    """Consecutive events of one log. Streamed ones have `on_lost`, and listed ones `done`."""

    session_id: str
    events: list[Event]
    done: asyncio.Future[int] | None = None
    on_lost: Callable[[], None] | None = None

    @property
    def batch(self) -> Batch:
        return Batch(self.session_id, self.events, is_live=self.done is None)

    def finish(self, outcome: int | Exception) -> None:
        if self.on_lost and isinstance(outcome, Exception):
            self.on_lost()
        if self.done is None or self.done.done():
            return
        if isinstance(outcome, Exception):
            self.done.set_exception(outcome)
        else:
            self.done.set_result(outcome)


class StreamQueue:
    """Queues streamed events in batches by log, so that the longer the queue, the fewer sessions a commit touches."""

    def __init__(self) -> None:
        self.size = 0
        self._runs: deque[_Job] = deque()
        self._growing: dict[Callable[[], None] | None, _Job] = {}

    def add(self, session_id: str, event: Event, on_lost: Callable[[], None]) -> None:
        run = self._growing.get(on_lost)
        if run is None or len(run.events) >= _MAX_RUN_EVENTS:
            self._runs.append(run := _Job(session_id, [], on_lost=on_lost))
            self._growing[on_lost] = run
        run.events.append(event)
        self.size += 1

    def take(self, count: int) -> Iterator[_Job]:
        while self._runs and count > 0:
            run = self._runs.popleft()
            if self._growing[run.on_lost] is run:
                del self._growing[run.on_lost]
            self.size -= len(run.events)
            count -= len(run.events)
            yield run


class Writer:
    def __init__(self, follower: str) -> None:
        self._follower = follower
        self._thread = DatabaseThread("writer", is_bulk=True)
        self._live = StreamQueue()
        self._history: deque[_Job] = deque()
        self._has_work = asyncio.Event()
        self._has_room = asyncio.Event()
        self._commit_now = Wakeup()
        self._arrivals: deque[float] = deque(maxlen=_HEAVY_LOAD_RATE)

    @property
    def is_under_load(self) -> bool:
        return len(self._arrivals) == _HEAVY_LOAD_RATE and time.monotonic() - self._arrivals[0] < 1

    async def put(self, session_id: str, event: Event, *, is_watched: bool, on_lost: Callable[[], None]) -> None:
        """Queues a streamed event. `on_lost` is called if it cannot be stored, and also identifies its log."""
        while self._live.size >= _MAX_QUEUED:
            self._has_room.clear()
            await self._has_room.wait()
        self._live.add(session_id, event, on_lost)
        self._arrivals.append(time.monotonic())
        if is_watched or self._live.size >= _MAX_GROUP_EVENTS:
            self._commit_now.wake()
        self._has_work.set()

    async def store(self, session_id: str, events: list[Event]) -> int:
        """Commits listed events, in turns with the streamed ones. Returns how many were new."""
        new_count, step = 0, _MAX_GROUP_EVENTS // 2
        for start in range(0, len(events), step):
            done = asyncio.get_running_loop().create_future()
            self._history.append(_Job(session_id, events[start : start + step], done))
            self._has_work.set()
            new_count += await done
        return new_count

    async def run(self) -> None:
        async with self._thread, asyncio.TaskGroup() as tasks:
            commits: deque[asyncio.Task[None]] = deque()
            while True:
                if not commits:
                    await self._gather()
                    commits.append(tasks.create_task(self._commit(self._next_group())))
                # In a backlog, queue several groups on the thread: a busy event loop would leave it idle between them.
                while self._live.size >= _MAX_GROUP_EVENTS and len(commits) < _MAX_QUEUED_GROUPS:
                    commits.append(tasks.create_task(self._commit(self._next_group())))
                self._has_room.set()
                await commits.popleft()

    async def _gather(self) -> None:
        await self._has_work.wait()
        if self.is_under_load and self._live.size < _MAX_GROUP_EVENTS and not self._history:
            await self._commit_now.wait(_GATHER_SECONDS)

    def _next_group(self) -> list[_Job]:
        listed = [self._history.popleft()] if self._history else []
        streamed = list(self._live.take(_MAX_GROUP_EVENTS - sum(len(job.events) for job in listed)))
        if not self._live.size and not self._history:
            self._has_work.clear()
        return streamed + listed

    async def _commit(self, group: list[_Job]) -> None:
        try:
            outcomes = await self._thread.run(ingest_isolating_failures, [job.batch for job in group], self._follower)
        except Exception as error:
            logger.error("Could not store events: %r", error)
            outcomes = [error] * len(group)
        for job, outcome in zip(group, outcomes, strict=True):
            job.finish(LeaseLost(job.session_id) if outcome is None else outcome)


def ingest_isolating_failures(batches: list[Batch], follower: str | None) -> list[int | Exception | None]:
    """As `ingest`, but if one event cannot be stored, the others still are. Its batch's outcome is the error."""
    try:
        return list(ingest(batches, follower))
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        if len(batches) > 1:
            return [outcome for batch in batches for outcome in ingest_isolating_failures([batch], follower)]
        [batch] = batches
        if len(batch.events) > 1:
            ingest_isolating_failures([replace(batch, events=[event]) for event in batch.events], follower)
        else:
            logger.error("Could not store an event of %s: %r", batch.session_id, error)
        return [error]
