"""Pauses bulk work, such as storing events, during a person's write, from which it would take locks and CPU time."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import monotonic, sleep

from django.db import connection

from dashboard.runtime import bus

MAX_PAUSE_SECONDS = 0.3
MIN_WORK_SECONDS = 0.1
"""Between two full pauses, so that requests without end cannot stop events from being stored."""
_AFTER_REQUEST_SECONDS = 0.025
"""For the follower to send the decision that the request has recorded."""
_CHECK_SECONDS = 0.004


class Pause:
    def __init__(self) -> None:
        self._began = self._ends = 0.0

    def end_in(self, seconds: float) -> None:
        now = monotonic()
        if now >= self._ends:
            self._began = now
        self._ends = now + seconds

    @property
    def is_on(self) -> bool:
        now = monotonic()
        return now < self._ends and (now - self._began) % (MAX_PAUSE_SECONDS + MIN_WORK_SECONDS) < MAX_PAUSE_SECONDS


_pause = Pause()
_this_thread = threading.local()
_writer = threading.Condition()
_bulk_writer = threading.RLock()


@contextmanager
def pausing_bulk_work() -> Iterator[None]:
    """In every process."""
    _end_pause_in(MAX_PAUSE_SECONDS)
    try:
        yield
    finally:
        _end_pause_in(_AFTER_REQUEST_SECONDS)


def _end_pause_in(seconds: float) -> None:
    _pause.end_in(seconds)
    bus.tell_other_processes(bus.PAUSE, seconds)


def pausing_for_other_processes() -> AbstractContextManager[None]:
    return bus.listening(bus.PAUSE, _pause.end_in)


def is_paused() -> bool:
    return _pause.is_on


def wait_while_paused() -> None:
    while _pause.is_on:
        sleep(_CHECK_SECONDS)


def mark_bulk_thread() -> None:
    _this_thread.is_bulk = True


@contextmanager
def write_turn() -> Iterator[None]:
    """Orders a process's writes to SQLite, whose own wait for the write lock sleeps for up to 100 ms between tries.

    Bulk threads queue among themselves first, so that a request waits for at most one of their transactions.
    """
    is_sqlite = connection.vendor == "sqlite"
    is_bulk = is_sqlite and hasattr(_this_thread, "is_bulk")
    with _bulk_writer if is_bulk else nullcontext(), _writer if is_sqlite else nullcontext():
        while is_bulk and _pause.is_on:
            _writer.wait(_CHECK_SECONDS)  # Frees the lock meanwhile.
        yield
