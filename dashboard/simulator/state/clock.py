"""Time and timers. The demo rewinds this clock to play scenarios in the past."""

import heapq
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dashboard.simulator.wire import SECOND


class Clock:
    """`now` is constant during one change, which puts a burst of events 1 µs apart."""

    def __init__(self, pace: float) -> None:
        self.pace = pace
        self.now = 0
        self._timers: list[tuple[int, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self.read()

    def read(self) -> None:
        self.now = max(self.now, time.time_ns() // 1000)

    def after(self, seconds: float, action: Callable[[], None], *, paced: bool = True) -> None:
        due = self.now + int(seconds * (self.pace if paced else 1) * SECOND)
        heapq.heappush(self._timers, (due, next(self._order), action))

    def next_due(self) -> int | None:
        return self._timers[0][0] if self._timers else None

    def run_due(self) -> None:
        while self._timers and self._timers[0][0] <= self.now:
            heapq.heappop(self._timers)[2]()

    def skip_ahead(self) -> None:
        """While rewound, jump from timer to timer until none is left."""
        while self._timers:
            self.now = max(self.now, self._timers[0][0])
            self.run_due()

    @contextmanager
    def rewound(self, seconds: float) -> Iterator[None]:
        present = self.now, self.pace, self._timers
        self.now, self.pace, self._timers = self.now - int(seconds * SECOND), 1.0, []
        try:
            yield
        finally:
            self.now, self.pace, self._timers = present
