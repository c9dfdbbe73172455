"""Keeps tasks running: one failure must stop nothing else."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Coroutine, Hashable
from typing import Any, TypeVar

from django.db import DatabaseError, InterfaceError

from dashboard.store.revisions import LeaseLost
from dashboard.upstream.backoff import Backoff
from dashboard.upstream.errors import ApiError

logger = logging.getLogger(__name__)

T = TypeVar("T")


def explain(error: Exception, doing: str) -> str:
    """Logs a failure, and returns its cause in words for a page."""
    if isinstance(error, ApiError):
        if error.status is None:  # The client has logged the API's own answers, with their request ids.
            logger.warning("%s: %s", doing, error)
        return str(error)
    if isinstance(error, DatabaseError | InterfaceError):
        logger.error("%s: %r", doing, error)
        return f"The database failed ({type(error).__name__})."
    if not isinstance(error, LeaseLost):
        logger.error("%s failed", doing, exc_info=error)
    return f"Threadboard failed ({type(error).__name__}); its log has the details."


async def keep_trying(work: Callable[[], Awaitable[T]], doing: str, longest_pause: float = 2) -> T:
    """Runs `work` again after each failure, until it returns."""
    backoff = Backoff(longest=longest_pause)
    while True:
        try:
            return await work()
        except Exception as error:
            explain(error, doing)
            await backoff.pause(error)


class Jobs:
    """At most one task to a key. Leaving the block cancels them all."""

    def __init__(self, on_done: Callable[[], None] = lambda: None) -> None:
        self._jobs: dict[Hashable, tuple[Hashable, asyncio.Task[None]]] = {}
        self._unfinished: set[asyncio.Task[None]] = set()
        self._on_done = on_done

    async def __aenter__(self) -> "Jobs":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.keep_only(())
        # A cancellation that lands while a library is cleaning up can be swallowed, so it is repeated.
        interruption = None
        while self._unfinished:
            try:
                await asyncio.wait(self._unfinished, timeout=0.5)
            except asyncio.CancelledError as cancelled:
                interruption = cancelled
            for task in self._unfinished:
                task.cancel()
        if interruption:
            raise interruption

    def ensure(self, key: Hashable, start: Callable[[], Coroutine[Any, Any, Any]], purpose: Hashable = None) -> None:
        """Starts a task unless the key has, or had, one for the same purpose. One for another purpose is cancelled."""
        if key in self._jobs and self._jobs[key][0] == purpose:
            return
        self.drop(key)
        task = asyncio.create_task(start())
        self._jobs[key] = purpose, task
        self._unfinished.add(task)
        task.add_done_callback(self._finished)

    def drop(self, key: Hashable) -> None:
        if job := self._jobs.pop(key, None):
            job[1].cancel()

    def keep_only(self, keys: Collection[Hashable]) -> None:
        for key in [key for key in self._jobs if key not in keys]:
            self.drop(key)

    def pop_finished(self) -> list[Any]:
        finished = [key for key, (_, task) in self._jobs.items() if task.done()]
        for key in finished:
            del self._jobs[key]
        return finished

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._unfinished.discard(task)
        if not task.cancelled():
            if isinstance(error := task.exception(), Exception):
                explain(error, "A follower's task")
            self._on_done()
