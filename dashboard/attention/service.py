"""The loops behind "Needs attention"."""

import asyncio
import time
from collections.abc import Iterator

from dashboard.attention import decisions, guard
from dashboard.attention.detector import Detector
from dashboard.runtime import bus
from dashboard.store.database.transactions import DatabaseThread

MIN_PAUSE = 1.0
MAX_PAUSE = 10.0
_PAUSE_PER_CPU_SECOND = 100
_STEP_PAUSE = 0.05
_UNDELIVERED_PAUSE = 2.0
_GUARD_PAUSE = 5.0
_GUARD_RETRY_PAUSE = 15.0


async def detect(follower: str) -> None:
    detector = Detector(follower)
    async with DatabaseThread("attention", is_bulk=True) as database:
        while True:
            pauses = run_pass(detector)
            while (pause := await database.run(next, pauses, None)) is not None:
                await asyncio.sleep(pause)


def run_pass(detector: Detector) -> Iterator[float]:
    """Yields the pause after each step. The last grows with the work, since fewer and larger passes cost less."""
    began = time.thread_time()
    for _ in detector.steps():
        yield _STEP_PAUSE
    yield min(max(MIN_PAUSE, (time.thread_time() - began) * _PAUSE_PER_CPU_SECOND), MAX_PAUSE)


async def watch_deliveries() -> None:
    async with DatabaseThread("undelivered", is_bulk=True) as database:
        while True:
            await database.run(decisions.check_undelivered)
            await asyncio.sleep(_UNDELIVERED_PAUSE)


async def run_guard() -> None:
    """Has a thread of its own, so that a slow API does not hold up detection."""
    async with DatabaseThread("guard") as database:
        with bus.wakeup_on(bus.ATTENTION) as wakeup:
            while True:
                if await database.run(guard.interrupt_due):
                    await asyncio.sleep(_GUARD_RETRY_PAUSE)
                else:
                    await wakeup.wait(_GUARD_PAUSE)
