"""The one budget that all reads pass, since the API's limit is shared with the user's own programs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from enum import IntEnum


class Priority(IntEnum):
    DECISION = 0
    """Checks whether a decision arrived. It never queues."""
    POLL = 1
    LIVE = 2
    """The primary logs of running, waiting and new sessions."""
    SWEEP = 3
    WATCHED = 4
    CHILD = 5
    HISTORY = 6


Urgency = Callable[[], Priority]
"""Asked again while a read queues, because the session that it is for may wake meanwhile."""

_WEIGHTS = {
    Priority.POLL: 24,
    Priority.LIVE: 12,
    Priority.SWEEP: 10,
    Priority.WATCHED: 5,
    Priority.CHILD: 3,
    Priority.HISTORY: 1,
}
_MOST_UNDER_WAY = {Priority.LIVE: 24, Priority.WATCHED: 16, Priority.CHILD: 12, Priority.HISTORY: 8}
"""A class waits while this many reads are under way, so that slow history cannot take every connection."""
_BURST_SHARE = 0.1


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
    """A token bucket whose burst and refill together stay within `per_minute` in any minute."""

    def __init__(self, per_minute: float) -> None:
        self._now = asyncio.get_running_loop().time
        self.per_second = per_minute * (1 - _BURST_SHARE) / 60
        self._capacity = max(1.0, per_minute * _BURST_SHARE)
        self._tokens = self._capacity
        self._filled_at = self._now()
        self._paused_until = 0.0
        self._under_way = 0
        self._turns = Turns()
        self._queue: dict[asyncio.Future[None], Urgency] = {}
        self._changed = asyncio.Event()
        self.pause_cause = ""

    def interval(self, reads: int, share: float, shortest: float) -> float:
        """How often `reads` can be repeated within a share of the budget."""
        return max(shortest, reads / (share * self.per_second))

    def pause(self, seconds: float, cause: str) -> None:
        self._paused_until = max(self._paused_until, self._now() + seconds)
        self.pause_cause = cause

    @property
    def paused_for(self) -> float:
        return max(0, self._paused_until - self._now())

    @asynccontextmanager
    async def read(self, urgency: Urgency) -> AsyncIterator[None]:
        if urgency() is Priority.DECISION:
            await asyncio.sleep(self.paused_for)
            self._tokens = max(self._tokens - 1, -self._capacity)  # A debt, which the queued reads pay off.
        else:
            await self._turn(urgency)
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            self._changed.set()

    async def _turn(self, urgency: Urgency) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._queue[turn] = urgency
        self._changed.set()
        try:
            await turn
        finally:
            self._queue.pop(turn, None)

    async def run(self) -> None:
        """Hands out turns until cancelled."""
        while True:
            self._changed.clear()
            wait = self._grant_one()
            if wait == 0:
                await asyncio.sleep(0)  # Lets that read count itself as under way.
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()

    def _grant_one(self) -> float | None:
        """Returns how long to wait before trying again; None for as long as nothing changes."""
        first_of: dict[Priority, asyncio.Future[None]] = {}
        for turn, urgency in self._queue.items():
            priority = urgency()
            if not turn.done() and (priority not in _MOST_UNDER_WAY or self._under_way < _MOST_UNDER_WAY[priority]):
                first_of.setdefault(priority, turn)
        if not first_of:
            return 1 if self._queue else None
        now = self._now()
        self._tokens = min(self._capacity, self._tokens + (now - self._filled_at) * self.per_second)
        self._filled_at = now
        # History alone leaves half the bucket, so that a session that wakes is read at once.
        needed = max(1, self._capacity / 2) if first_of.keys() == {Priority.HISTORY} else 1
        if wait := max(self.paused_for, (needed - self._tokens) / self.per_second, 0):
            return min(wait + 0.001, 1)
        self._tokens -= 1
        turn = first_of[self._turns.next(set(first_of))]
        del self._queue[turn]
        turn.set_result(None)
        return 0
