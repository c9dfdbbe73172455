"""While a decision is on its way to the API, this process's bulk work stands aside.

All threads share one interpreter lock, and a decision gives it up at each of its queries and socket calls.
"""

import asyncio
import time

_MAX_HOLD_SECONDS = 0.2
_LOOK_EVERY = 0.005
_STREAMS_LOOK_EVERY = 0.02  # There are hundreds of them.
_BACKLOG_LASTS = 1

_began = _ends = _backlog_ends = 0.0


def claim() -> None:
    """Does nothing until bulk work has had as long as the last claim took, so that it keeps half of the time."""
    global _began, _ends
    now = time.monotonic()
    if now - _ends >= _ends - _began:
        _began, _ends = now, now + _MAX_HOLD_SECONDS


def release() -> None:
    global _ends
    _ends = min(_ends, time.monotonic())


def is_claimed() -> bool:
    return time.monotonic() < _ends


def stand_aside() -> None:
    while is_claimed():
        time.sleep(_LOOK_EVERY)


async def give_way() -> None:
    while is_claimed():
        await asyncio.sleep(_STREAMS_LOOK_EVERY)


def note_backlog() -> None:
    """Live events arrive faster than they are stored."""
    global _backlog_ends
    _backlog_ends = time.monotonic() + _BACKLOG_LASTS


def has_backlog() -> bool:
    return time.monotonic() < _backlog_ends
