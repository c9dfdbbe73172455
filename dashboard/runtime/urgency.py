"""Has background work leave the interpreter lock to events that are on their way to a viewer.

Storing and drawing an event gives up that lock at each query, and a busy thread then keeps it for a millisecond.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

MAX_WAIT_SECONDS = 0.015
MAX_WAIT_PER_WORK = 4
"""A thread that has waited then works for a quarter as long, so that steady traffic cannot stop it."""


class _ThreadState(threading.local):
    works_until = 0.0


_this_thread = _ThreadState()
_under_way: set[object] = set()
_ended = threading.Condition()


@contextmanager
def urgent() -> Iterator[None]:
    _under_way.add(work := object())
    try:
        yield
    finally:
        with _ended:
            _under_way.remove(work)
            _ended.notify_all()


def give_way() -> None:
    """Waits while urgent work is under way. Not for use inside a transaction."""
    if _under_way and (began := monotonic()) >= _this_thread.works_until:
        with _ended:
            _ended.wait_for(lambda: not _under_way, MAX_WAIT_SECONDS)
        _this_thread.works_until = monotonic() + (monotonic() - began) / MAX_WAIT_PER_WORK


def giving_way(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        give_way()
        yield item
