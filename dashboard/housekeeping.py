"""Work that no page and no decision waits for. It runs in small batches, with or without a follower."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from dashboard.actions.remote import writes
from dashboard.derived.service import Deriver
from dashboard.runtime import bus
from dashboard.runtime.tasks import Loop, every, supervising
from dashboard.store import logins, search
from dashboard.store.archive import retention
from dashboard.store.database.checkpoints import checkpoint_log
from dashboard.store.database.statistics import analyze_growing_tables
from dashboard.store.database.transactions import DatabaseThread, end_stalled_writes
from dashboard.store.ingest.writer import BEHIND_SECONDS
from dashboard.store.purging.steps import purge_some
from dashboard.store.sessions import merged_timelines

_REST_SHARE = 0.25
"""Of a batch's time, before the next. It leaves the write lock to other processes."""


@asynccontextmanager
async def housekeeping() -> AsyncIterator[None]:
    # The watchdog has a thread of its own, since any other may be blocked by the row locks that it frees.
    async with DatabaseThread("housekeeping", is_bulk=True) as database, DatabaseThread("watchdog") as watchdog:
        batches = _Batches(database)
        loops: dict[str, Loop] = {
            "Indexing for search": partial(batches.repeat, search.index_some, rest=0.5, busy_gap=5),
            "Deriving from events": partial(batches.repeat, Deriver().step, rest=0.5, busy_gap=5),
            "Removing old sessions": partial(batches.repeat, retention.prune_some, rest=5),
            "Removing expired logins": partial(batches.repeat, logins.remove_expired, rest=600),
            "Purging credentials": partial(batches.repeat, purge_some, rest=1, busy_gap=0),
            "Merging long timelines": partial(batches.repeat, merged_timelines.merge_some, rest=10),
            "Ending abandoned API writes": partial(batches.repeat, writes.end_abandoned, rest=2),
            "Making a checkpoint": every(0.5, database.run, checkpoint_log),
            "Analyzing growing tables": every(1, database.run, analyze_growing_tables),
            "Ending stalled transactions": every(1, watchdog.run, end_stalled_writes),
        }
        async with supervising(loops):
            yield


class _Batches:
    """The loops take turns, each with its rest, so that one does not fill another's."""

    def __init__(self, database: DatabaseThread) -> None:
        self._database = database
        self._turn = asyncio.Lock()

    async def repeat(self, batch: Callable[[], bool], rest: float, busy_gap: float = 1) -> None:
        """`batch` returns whether more is left. `rest` is the seconds to wait once nothing is.

        While the writer of any process is behind, batches are `busy_gap` seconds apart, since all share the database.
        """
        with bus.wakeup_on(bus.INGEST_BEHIND) as behind:
            while True:
                began = time.monotonic()
                if not await self._run(batch):
                    await asyncio.sleep(rest)
                while time.monotonic() < began + busy_gap and await behind.wait(0):
                    await asyncio.sleep(BEHIND_SECONDS)

    async def _run(self, batch: Callable[[], bool]) -> bool:
        async with self._turn:
            began = time.monotonic()
            if has_more := await self._database.run(batch):
                await asyncio.sleep(_REST_SHARE * (time.monotonic() - began))
            return has_more
