"""Pauses bulk work, such as storing events, for a person's write, from which it would take locks and CPU time."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from time import monotonic, sleep
from typing import Any

from django.db import connection

from dashboard.runtime import bus
from dashboard.runtime.urgency import give_way

MAX_PAUSE_SECONDS = 0.3
MAX_PAUSE_PER_WORK = 3
"""A thread that has paused then works for a third as long, so that no run of requests can stop it."""
_BEFORE_WRITE_SECONDS = 0.08
_AFTER_WRITE_SECONDS = 0.03
"""For the follower to send the decision that was written."""
_AFTER_WRITE_KEY = "after a write"
_CHECK_SECONDS = 0.004


class _Pauses:
    """When each ends, by a key of its own, so that one request cannot end another's."""

    def __init__(self) -> None:
        self._ends: dict[str, float] = {}
        self._lock = threading.Lock()
        self.last_end = 0.0

    def set(self, key: str, seconds: float) -> None:
        with self._lock:
            now = monotonic()
            self._ends = {other: end for other, end in self._ends.items() if end > now} | {key: now + seconds}
            self.last_end = max(self._ends.values())


class _ThreadState(threading.local):
    serves_requests = True
    is_bulk = False
    gives_way = False
    works_until = 0.0


_pauses = _Pauses()
_request_key = ContextVar("pause key of the request", default="")
_this_thread = _ThreadState()
_writer = threading.Condition()
_bulk_writer = threading.RLock()


def mark_background_thread(*, is_bulk: bool, gives_way: bool) -> None:
    """Call it on the thread. One that gives way waits for urgent work before a query, unless it is writing."""
    _this_thread.serves_requests, _this_thread.is_bulk, _this_thread.gives_way = False, is_bulk, gives_way
    if gives_way:
        connection.execute_wrappers.append(_execute_after_urgent_work)


def _execute_after_urgent_work(execute: Callable[..., Any], *query: Any) -> Any:
    if _this_thread.gives_way:
        give_way()
    return execute(*query)


def expect_write() -> None:
    """For a request that may write, while it checks the login and the form. The pause of its write replaces this."""
    _request_key.set(key := secrets.token_hex(8))
    _pause_everywhere(key, _BEFORE_WRITE_SECONDS)


def note_decision_sent() -> None:
    """Ends the pause that follows a write, which all requests share."""
    _pause_everywhere(_AFTER_WRITE_KEY, 0)


def pausing_for_other_processes() -> AbstractContextManager[None]:
    return bus.listening(bus.PAUSE, lambda message: _pauses.set(*message))


def is_paused() -> bool:
    return _pauses.last_end > monotonic()


def wait_while_paused(wait: Callable[[float], object] = sleep) -> None:
    """Only a bulk thread waits."""
    began = monotonic()
    if _this_thread.is_bulk and began >= _this_thread.works_until and is_paused():
        while is_paused() and monotonic() < began + MAX_PAUSE_SECONDS:
            wait(_CHECK_SECONDS)
        _this_thread.works_until = monotonic() + (monotonic() - began) / MAX_PAUSE_PER_WORK


@contextmanager
def write_turn() -> Iterator[None]:
    with (
        _without_giving_way() if _this_thread.gives_way else nullcontext(),
        _pausing() if _this_thread.serves_requests else nullcontext(),
        _sqlite_lock() if connection.vendor == "sqlite" else nullcontext(),
    ):
        yield


@contextmanager
def _without_giving_way() -> Iterator[None]:
    """Urgent work may need the locks of the write that follows, so this is the last wait until it ends."""
    give_way()
    _this_thread.gives_way = False
    try:
        yield
    finally:
        _this_thread.gives_way = True


@contextmanager
def _pausing() -> Iterator[None]:
    _pause_everywhere(key := _request_key.get() or secrets.token_hex(8), MAX_PAUSE_SECONDS)
    try:
        yield
    finally:
        _pause_everywhere(_AFTER_WRITE_KEY, _AFTER_WRITE_SECONDS)
        _pause_everywhere(key, 0)


def _pause_everywhere(key: str, seconds: float) -> None:
    _pauses.set(key, seconds)
    bus.tell_other_processes(bus.PAUSE, (key, seconds))


@contextmanager
def _sqlite_lock() -> Iterator[None]:
    """Orders a process's writes, since SQLite's own wait for the write lock sleeps for up to 100 ms between tries.

    Bulk threads queue among themselves first, so that a request waits for at most one of their transactions.
    """
    with _bulk_writer if _this_thread.is_bulk else nullcontext(), _writer:
        wait_while_paused(_writer.wait)  # That frees the lock meanwhile.
        yield
