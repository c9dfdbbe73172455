"""The one writer of events. It commits together whatever has queued up, and waits for more only under heavy load.

Its queue holds one commit's worth. A backlog waits in the sockets, where it costs us nothing, so the event loop falls
idle whenever the writer has to wait for a click.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from django.db import connection

from dashboard.runtime import bus
from dashboard.runtime.bus import Wakeup
from dashboard.runtime.outages import is_outage
from dashboard.runtime.urgency import urgent
from dashboard.store.database.revisions import LeaseLost
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.database.write_order import is_paused
from dashboard.store.ingest.storing import Batch, ingest
from dashboard.trace.events import Event

logger = logging.getLogger(__name__)

MAX_QUEUED_BYTES = 1_500_000 if connection.vendor == "sqlite" else 375_000
"""Also the size of a commit. A decision waits for at most one, and Postgres takes far longer over it."""
_MAX_QUEUED_BYTES_DURING_REQUEST = 150_000
"""Streams stop early while a person's write is under way, which leaves the processor to it."""
_EVENT_OVERHEAD_BYTES = 1_000
"""What a parsed event takes besides its text."""
_MAX_STREAMS_PER_COMMIT = 20
"""A session costs as much as ten events, and much more if its status changes."""
_MAX_LISTED_EVENTS = 100
"""Of a list, in one commit."""
_HEAVY_LOAD_RATE = 500
"""Events a second, past which a commit for each would take all of the processor."""
_GATHER_SECONDS = 0.04
BEHIND_SECONDS = 1


@dataclass(eq=False)
class _Job:
    """Consecutive events of one log. Streamed ones have `on_lost`, and listed ones `done`."""

    session_id: str
    events: list[Event]
    done: asyncio.Future[int] | None = None
    on_lost: Callable[[], None] | None = None
    records: list[str] = field(default_factory=list)
    size: int = 0

    @property
    def batch(self) -> Batch:
        return Batch(self.session_id, self.events, is_live=self.done is None, records=self.records)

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
        self._thread = DatabaseThread("writer", is_bulk=True, has_urgent_work=True)
        self._streamed: dict[Callable[[], None], _Job] = {}
        self._streamed_bytes = 0
        self._listed: deque[_Job] = deque()
        self._has_work = asyncio.Event()
        self._has_room = Wakeup()
        self._turn = asyncio.Lock()
        self._commit_now = Wakeup()
        self._arrivals: deque[float] = deque(maxlen=_HEAVY_LOAD_RATE)
        self._behind_until = 0.0

    @property
    def is_under_load(self) -> bool:
        return len(self._arrivals) == _HEAVY_LOAD_RATE and time.monotonic() - self._arrivals[0] < 1

    @property
    def is_behind(self) -> bool:
        """Whether a stream has lately had to wait for room in the queue."""
        return time.monotonic() < self._behind_until

    async def put(
        self, session_id: str, event: Event, size: int, *, is_watched: bool, on_lost: Callable[[], None]
    ) -> None:
        """Queues a streamed event. `on_lost` is called if it cannot be stored, and also identifies its log."""
        if self._is_full:
            await self._wait_for_room()
        record = event.as_record()  # Encoding here overlaps with the previous commit's wait for the disk.
        size += len(record) + _EVENT_OVERHEAD_BYTES  # The queue holds the event both parsed and encoded.
        job = self._streamed.get(on_lost) or self._streamed.setdefault(on_lost, _Job(session_id, [], on_lost=on_lost))
        job.events.append(event)
        job.records.append(record)
        job.size += size
        self._streamed_bytes += size
        self._arrivals.append(time.monotonic())
        if self._is_full or (is_watched and not self.is_behind):
            self._commit_now.wake()
        self._has_work.set()

    async def store(self, session_id: str, events: list[Event]) -> int:
        """Commits listed events, in turns with the streamed ones. Returns how many were new."""
        new_count = 0
        for start in range(0, len(events), _MAX_LISTED_EVENTS):
            done = asyncio.get_running_loop().create_future()
            self._listed.append(_Job(session_id, events[start : start + _MAX_LISTED_EVENTS], done))
            self._has_work.set()
            new_count += await done
        return new_count

    async def run(self) -> None:
        async with self._thread:
            while await self._has_work.wait():
                if self._should_gather():
                    await self._commit_now.wait(_GATHER_SECONDS)
                await self._commit(self._next_group())
                self._make_room()

    def _should_gather(self) -> bool:
        has_enough = self._is_full or len(self._streamed) >= _MAX_STREAMS_PER_COMMIT
        return self.is_under_load and not has_enough and (self.is_behind or not self._listed)

    @property
    def _is_full(self) -> bool:
        queued = self._streamed_bytes
        return queued >= MAX_QUEUED_BYTES or (queued >= _MAX_QUEUED_BYTES_DURING_REQUEST and is_paused())

    async def _wait_for_room(self) -> None:
        # The lock lets streams go on in the order in which they came, and only one in each round of the event loop.
        async with self._turn:
            while self._is_full:
                self._note_behind()
                self._commit_now.wake()
                await self._has_room.wait()

    def _note_behind(self) -> None:
        if self._behind_until < time.monotonic() + BEHIND_SECONDS / 2:
            self._behind_until = time.monotonic() + BEHIND_SECONDS
            bus.publish(bus.INGEST_BEHIND)

    def _next_group(self) -> list[_Job]:
        group = [self._streamed.pop(log) for log in list(islice(self._streamed, _MAX_STREAMS_PER_COMMIT))]
        group += [self._listed.popleft()] if self._listed else []
        self._commit_now = Wakeup()
        if not self._streamed and not self._listed:
            self._has_work.clear()
        return group

    def _make_room(self) -> None:
        """Stops counting the events that have left the queue."""
        self._streamed_bytes = sum(job.size for job in self._streamed.values())
        self._has_room.wake()

    async def _commit(self, group: list[_Job]) -> None:
        # Streams go on once only the disk is at work. Any sooner, they would vie with us for the interpreter lock.
        make_room = partial(asyncio.get_running_loop().call_soon_threadsafe, self._make_room)
        batches = [job.batch for job in group]
        is_urgent = not self.is_under_load and any(batch.is_live for batch in batches)
        try:
            with urgent() if is_urgent else nullcontext():
                outcomes = await self._thread.run(ingest_isolating_failures, batches, self._follower, make_room)
        except Exception as error:
            logger.error("Could not store events: %r", error)
            outcomes = [error] * len(group)
        for job, outcome in zip(group, outcomes, strict=True):
            job.finish(LeaseLost(job.session_id) if outcome is None else outcome)


def ingest_isolating_failures(
    batches: list[Batch], follower: str | None, before_commit: Callable[[], object] = lambda: None
) -> list[int | Exception | None]:
    """As `ingest`, but if one event cannot be stored, the others still are. Its batch's outcome is the error."""
    try:
        return list(ingest(batches, follower, before_commit))
    except Exception as error:
        if is_outage(error):
            raise
        if len(batches) > 1:
            return [outcome for batch in batches for outcome in ingest_isolating_failures([batch], follower)]
        [batch] = batches
        if len(batch.events) > 1:
            ingest_isolating_failures([replace(batch, events=[event], records=()) for event in batch.events], follower)
        else:
            logger.error("Could not store an event of %s: %r", batch.session_id, error)
        return [error]
