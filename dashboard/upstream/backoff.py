import asyncio
import random

from dashboard.upstream.errors import ApiError


class Backoff:
    """Pauses that double up to a cap, with jitter so that streams cut together do not come back together."""

    def __init__(self, first: float = 0.5, longest: float = 10) -> None:
        self._first = first
        self._longest = longest
        self._next = first

    def reset(self) -> None:
        self._next = self._first

    async def pause(self, error: Exception | None = None) -> None:
        asked_for = error.retry_after if isinstance(error, ApiError) else None
        await asyncio.sleep(max(asked_for or 0, self._next * random.uniform(0.75, 1)))
        self._next = min(self._next * 2, self._longest)
