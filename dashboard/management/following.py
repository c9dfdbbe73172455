"""What a process needs before it may follow."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from filelock import FileLock, Timeout

from dashboard.management.base import Refusal


@contextmanager
def sole_follower() -> Iterator[None]:
    """The system frees this lock when its holder dies, so whoever has it may take over every lease at once."""
    lock = FileLock(settings.DATA_DIR / "follower.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        advice = "Stop it first" if settings.THREADBOARD_DEMO else "Stop it first, or use `serve --no-follow`"
        raise Refusal(f"Another Threadboard process already follows for {settings.DATA_DIR}. {advice}.") from None
    try:
        yield
    finally:
        lock.release()
