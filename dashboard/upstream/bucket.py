"""The tokens of the read budget."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_BURST_SHARE = 0.1


@dataclass
class Level:
    tokens: float = 0
    filled_at: float = float("-inf")
    paused_until: float = 0
    pause_cause: str = ""


class Bucket:
    """Its burst and its refill together stay within `per_minute` in any minute. Safe from any thread or loop."""

    def __init__(self, per_minute: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_second = per_minute * (1 - _BURST_SHARE) / 60
        self.capacity = max(1.0, per_minute * _BURST_SHARE)
        self._clock = clock
        self._lock = threading.Lock()
        self._level = Level()

    async def take(self, leaving: float) -> float:
        """Takes a token if at least `leaving` remain, and returns 0. Otherwise returns the seconds to wait."""

        def take(level: Level, now: float) -> float:
            tokens = min(self.capacity, level.tokens + max(0, now - level.filled_at) * self.per_second)
            wait = max(0, level.paused_until - now, (leaving + 1 - tokens) / self.per_second)
            if not wait:
                level.tokens, level.filled_at = max(tokens - 1, -self.capacity), now
            return wait

        return await self._with_level(take)

    async def pause(self, seconds: float, cause: str) -> None:
        def pause(level: Level, now: float) -> None:
            level.paused_until, level.pause_cause = max(level.paused_until, now + seconds), cause

        await self._with_level(pause)

    async def pause_cause(self) -> str:
        """Why nothing may be read now, or empty."""
        return await self._with_level(lambda level, now: level.pause_cause if now < level.paused_until else "")

    async def _with_level(self, use: Callable[[Level, float], T]) -> T:
        with self._lock:
            return use(self._level, self._clock())
