"""How long to wait after a failure, and which failures are not bugs."""

import asyncio
import random


class ExpectedError(Exception):
    """A failure that is not a bug. Its message is fit for a page, and it is logged without a traceback."""

    retry_after: float | None = None
    """Seconds that the other side asked us to wait."""

    @property
    def needs_logging(self) -> bool:
        return True


class Backoff:
    """Pauses that double up to a cap, with jitter so that streams cut together do not come back together."""

    def __init__(self, first: float = 0.5, longest: float = 10) -> None:
        self._first = first
        self._longest = longest
        self._next = first

    def reset(self) -> None:
        self._next = self._first

    async def pause(self, error: BaseException | None = None) -> None:
        asked_for = error.retry_after if isinstance(error, ExpectedError) else None
        await asyncio.sleep(max(asked_for or 0, self._next * random.uniform(0.75, 1)))
        self._next = min(self._next * 2, self._longest)
