"""Work that no page and no decision waits for. It runs in small batches, with or without a follower."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from dashboard import precedence
from dashboard.store import retention, search
from dashboard.store.transactions import DatabaseThread, checkpoint_log, end_stalled_writes

logger = logging.getLogger(__name__)

_CHORES: dict[Callable[[], bool], float] = {search.index_some: 0.5, retention.prune_some: 60, checkpoint_log: 0.5}
"""Each does one batch and says whether more is left. With it, the seconds to rest once nothing is."""
_REST_AFTER_FAILURE = 5


@asynccontextmanager
async def housekeeping() -> AsyncIterator[None]:
    # The watchdog has a thread of its own, since any other may be waiting for the very rows that it frees.
    async with DatabaseThread("housekeeping", is_bulk=True) as database, DatabaseThread("watchdog") as watchdog:
        tasks = [asyncio.create_task(_repeat(database, chore, rest)) for chore, rest in _CHORES.items()]
        tasks.append(asyncio.create_task(_repeat(watchdog, end_stalled_writes, 1)))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()


async def _repeat(database: DatabaseThread, chore: Callable[[], bool], rest: float) -> None:
    while True:
        began = time.monotonic()
        try:
            # Resting as long as the batch took leaves the live path at least half of the write lock.
            pause = time.monotonic() - began if await database.run(chore) and not precedence.has_backlog() else rest
        except Exception:
            logger.exception("%s failed", chore.__name__)
            pause = _REST_AFTER_FAILURE
        await asyncio.sleep(pause)
