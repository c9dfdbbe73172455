"""Keeps background work running: a failure is logged and tried again, and stops nothing else."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Hashable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NoReturn, TypeVar

from django.db import DatabaseError, InterfaceError

from dashboard.runtime.retry import Backoff, ExpectedError

logger = logging.getLogger(__name__)

T = TypeVar("T")
Loop = Callable[[], Awaitable[object]]

_LOG_AGAIN_AFTER = 60


@asynccontextmanager
async def supervising(loops: Mapping[str, Loop]) -> AsyncIterator[None]:
    """Runs the loops for the length of the block, and restarts one that fails. The keys name them in the log."""
    async with Jobs() as jobs:
        for doing, loop in loops.items():
            jobs.ensure(doing, partial(keep_trying, loop, doing))
        yield


def every(seconds: float, step: Callable[..., Awaitable[object]], *args: object) -> Loop:
    """A loop that awaits `step(*args)`, with a pause after each time."""

    async def loop() -> NoReturn:
        while True:
            await step(*args)
            await asyncio.sleep(seconds)

    return loop


async def keep_trying(
    work: Callable[[], Awaitable[T]],
    doing: str,
    max_pause: float = 2,
    *,
    retry_on: type[Exception] = Exception,
    on_failure: Callable[[BaseException, int], None] = lambda _error, _tries: None,
) -> T:
    """Runs `work` again after each failure, until it returns. `on_failure` gets the error and the tries so far."""
    backoff, failures, tries = Backoff(longest=max_pause), FailureLog(doing), 0
    while True:
        tries += 1
        try:
            return await work()
        except (retry_on, asyncio.CancelledError) as error:
            # Awaiting something that was cancelled raises this too, and would end the loop silently.
            if isinstance(error, asyncio.CancelledError) and _is_cancelled():
                raise
            failures.add(error)
            on_failure(error, tries)
            await backoff.pause(error)


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return task is None or task.cancelling() > 0


def log_failure(error: BaseException, doing: str) -> None:
    if isinstance(error, ExpectedError):
        if error.needs_logging:
            logger.warning("%s: %s", doing, error)
    elif isinstance(error, DatabaseError | InterfaceError):
        logger.error("%s: %r", doing, error)
    else:
        logger.error("%s failed", doing, exc_info=error)


def describe_failure(error: BaseException) -> str:
    """A sentence for a page."""
    if isinstance(error, ExpectedError):
        return str(error)
    if isinstance(error, DatabaseError | InterfaceError):
        return f"The database failed ({type(error).__name__})."
    return f"Threadboard failed ({type(error).__name__}); its log has the details."


class FailureLog:
    """Logs a failure that keeps repeating only once a minute."""

    def __init__(self, doing: str) -> None:
        self._doing = doing
        self._last = ""
        self._quiet_until = 0.0

    def add(self, error: BaseException) -> None:
        if repr(error) != self._last or time.monotonic() > self._quiet_until:
            log_failure(error, self._doing)
            self._last, self._quiet_until = repr(error), time.monotonic() + _LOG_AGAIN_AFTER


class Jobs:
    """Background tasks, at most one for each key. Leaving the block cancels them all."""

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
                log_failure(error, "A background task")
            self._on_done()
