"""The tokens of the read budget."""

import threading
import time
from collections.abc import Callable

_BURST_SHARE = 0.1


class Bucket:
    """Its burst and its refill together stay within `per_minute` in any minute. Safe from any thread or loop."""

    def __init__(self, per_minute: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_second = per_minute * (1 - _BURST_SHARE) / 60
        self.capacity = max(1.0, per_minute * _BURST_SHARE)
        self._clock = clock
        self._lock = threading.Lock()
        self._tokens = self.capacity
        self._filled_at = clock()
        self._paused_until = 0.0
        self._pause_cause = ""

    async def take(self, leaving: float) -> float:
        """Takes a token if that leaves as many, and returns 0. Otherwise returns how long that may be in coming."""
        with self._lock:
            now = self._clock()
            self._tokens = min(self.capacity, self._tokens + (now - self._filled_at) * self.per_second)
            self._filled_at = now
            wait = max(0, self._paused_until - now, (leaving + 1 - self._tokens) / self.per_second)
            if not wait:
                self._tokens = max(self._tokens - 1, -self.capacity)
            return wait

    async def pause(self, seconds: float, cause: str) -> None:
        self._paused_until, self._pause_cause = max(self._paused_until, self._clock() + seconds), cause

    async def pause_cause(self) -> str:
        """Why nothing may be read now, or empty."""
        return self._pause_cause if self._clock() < self._paused_until else ""
