"""The one budget that all reads pass, since the API's limit is shared with the user's own programs."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from enum import IntEnum

from dashboard.runtime.bus import Wakeup
from dashboard.upstream.bucket import Bucket
from dashboard.upstream.errors import ApiError


class Priority(IntEnum):
    DECISION = 0
    """Checks whether a decision arrived. It never queues."""
    PERSON = 1
    """Someone waits for a page. It fails rather than wait long."""
    POLL = 2
    NEW = 3
    """The few sessions with the latest activity that we have not read, and those that a webhook names."""
    LIVE = 4
    """The primary logs of running, waiting and woken sessions."""
    SWEEP = 5
    WATCHED = 6
    CHILD = 7
    HISTORY = 8


Urgency = Callable[[], Priority]
"""Gives a read's priority. It is called again while the read queues, since its session may become active."""

_WEIGHTS = {
    Priority.POLL: 24,
    Priority.NEW: 20,
    Priority.LIVE: 12,
    Priority.SWEEP: 10,
    Priority.WATCHED: 5,
    Priority.CHILD: 3,
    Priority.HISTORY: 1,
}
_MAX_UNDER_WAY = {Priority.LIVE: 24, Priority.WATCHED: 16, Priority.CHILD: 12, Priority.HISTORY: 8}
"""A class waits while this many reads are under way, so that slow history cannot take every connection."""
_RESERVE_SHARE = 0.15
_RESERVE_SHARES = {Priority.NEW: 0.05, Priority.HISTORY: 0.5}
"""Shares of the bucket that stay full, so that a page, or a session that wakes, is read at once."""
_MAX_PAGE_WAIT_SECONDS = 5
_OVERLOAD_GAP_SECONDS = 0.25


class Turns:
    """Stride scheduling: classes that compete get reads in proportion to their weights, so none starves."""

    def __init__(self) -> None:
        self._clock = 0.0
        self._due: dict[Priority, float] = {}

    def next(self, waiting: set[Priority]) -> Priority:
        for priority in waiting:
            self._due.setdefault(priority, self._clock + 1 / _WEIGHTS[priority])
        chosen = min(waiting, key=lambda priority: (self._due[priority], priority))
        self._clock = max(self._clock, self._due.pop(chosen))
        return chosen


class ReadBudget:
    """Decides whose read gets the bucket's next token."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self.spent = 0
        self._under_way = 0
        self._turns = Turns()
        self._queue: dict[asyncio.Future[None], Urgency] = {}
        self._changed = Wakeup()

    def interval(self, reads: int, share: float, shortest: float) -> float:
        """How often `reads` can be repeated within a share of the budget."""
        return max(shortest, reads / (share * self.bucket.per_second))

    @asynccontextmanager
    async def read(self, urgency: Urgency) -> AsyncIterator[None]:
        if urgency() is Priority.DECISION:
            while wait := await self.bucket.take(leaving=-math.inf):  # Overdraws; queued reads then wait longer.
                await asyncio.sleep(wait)
        elif urgency() is Priority.PERSON:
            await self._from_reserve()
        else:
            await self._turn(urgency)
        self.spent += 1
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            self._changed.wake()

    async def _from_reserve(self) -> None:
        deadline = asyncio.get_running_loop().time() + _MAX_PAGE_WAIT_SECONDS
        while wait := await self.bucket.take(leaving=0):
            if asyncio.get_running_loop().time() + wait > deadline:
                cause = await self.bucket.pause_cause() or "Threadboard's read budget is spent."
                raise ApiError(f"{cause} Try again in {math.ceil(wait)} s.", may_have_arrived=False)
            await asyncio.sleep(wait + 0.001)

    async def _turn(self, urgency: Urgency) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._queue[turn] = urgency
        self._changed.wake()
        try:
            await turn
        finally:
            self._queue.pop(turn, None)

    async def run(self, is_overloaded: Callable[[], bool] = lambda: False) -> None:
        """Hands out turns until cancelled. In an overload it hands out few, since each read costs milliseconds."""
        while True:
            wait = await self._grant_one()
            if wait == 0:
                # Even a sleep of 0 lets that read count itself as under way.
                await asyncio.sleep(_OVERLOAD_GAP_SECONDS if is_overloaded() else 0)
            else:
                await self._changed.wait(wait)

    async def _grant_one(self) -> float | None:
        """Returns how long to wait before trying again; None for as long as nothing changes."""
        first_of: dict[Priority, asyncio.Future[None]] = {}
        for turn, urgency in self._queue.items():
            priority = urgency()
            if not turn.done() and self._under_way < _MAX_UNDER_WAY.get(priority, math.inf):
                first_of.setdefault(priority, turn)
        if not first_of:
            return 1 if self._queue else None
        share = min(_RESERVE_SHARES.get(priority, _RESERVE_SHARE) for priority in first_of)
        if wait := await self.bucket.take(leaving=share * (self.bucket.capacity - 1)):
            return min(wait + 0.001, 1)
        turn = first_of[self._turns.next(set(first_of))]
        if self._queue.pop(turn, None) and not turn.done():
            turn.set_result(None)
        return 0
