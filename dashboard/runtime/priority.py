"""Pauses this process's bulk work (streams, ingest, indexing) while a decision is recorded or sent.

All threads share one interpreter lock. A decision gives it up at each query and socket call, and must then wait for it.
"""

import asyncio
import threading
import time

MAX_PAUSE_SECONDS = 0.2
_MAX_SAVED_SECONDS = 4 * MAX_PAUSE_SECONDS
_POLL_SECONDS = 0.005
_STREAM_POLL_SECONDS = 0.02  # Longer, because hundreds of streams poll at once.
_BACKLOG_SECONDS = 1

_lock = threading.Lock()
_deadlines: dict["BulkPause", float] = {}
_budget_full_at = _backlog_ends = 0.0


class BulkPause:
    """Pauses bulk work until the block ends, `end` is called, or `MAX_PAUSE_SECONDS` have passed.

    Each second of pause takes two from a budget that refills in real time, so bulk work keeps half of the time.
    """

    def __enter__(self) -> "BulkPause":
        global _budget_full_at
        with _lock:
            now = time.monotonic()
            spent = max(0, _budget_full_at - now)
            seconds = min(MAX_PAUSE_SECONDS, (_MAX_SAVED_SECONDS - spent) / 2)
            _deadlines[self], _budget_full_at = now + seconds, now + spent + 2 * seconds
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        global _budget_full_at
        with _lock:
            unused = _deadlines.pop(self, 0) - time.monotonic()
            _budget_full_at -= 2 * max(0, unused)


def _is_paused() -> bool:
    return bool(_deadlines) and time.monotonic() < max(_deadlines.copy().values(), default=0)


def block_while_paused() -> None:
    while _is_paused():
        time.sleep(_POLL_SECONDS)


async def wait_while_paused() -> None:
    while _is_paused():
        await asyncio.sleep(_STREAM_POLL_SECONDS)


def note_backlog() -> None:
    """Records that live events arrive faster than they are stored."""
    global _backlog_ends
    _backlog_ends = time.monotonic() + _BACKLOG_SECONDS


def has_backlog() -> bool:
    return time.monotonic() < _backlog_ends
