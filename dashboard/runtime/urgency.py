"""Has long loops leave the interpreter lock to events that are on their way to a viewer.

Storing and drawing an event gives up that lock at each query, and a busy thread then keeps it for a millisecond.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

MAX_WAIT_SECONDS = 0.05
"""For a whole loop, so that steady traffic cannot stop it."""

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


def giving_way(items: Iterable[T]) -> Iterator[T]:
    """Waits before each item while urgent work is under way. Not for use inside a transaction."""
    left = MAX_WAIT_SECONDS
    for item in items:
        if _under_way and left > 0:
            began = monotonic()
            with _ended:
                _ended.wait_for(lambda: not _under_way, left)
            left -= monotonic() - began
        yield item
