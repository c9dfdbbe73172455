"""Whether this process can write to the database. The answer is kept in memory, since it could not be stored."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.db import DatabaseError, InterfaceError
from django.utils import timezone

from dashboard.runtime import bus, outages
from dashboard.runtime.tasks import every, supervising
from dashboard.store.database.transactions import DatabaseThread, writing
from dashboard.store.models import Follower

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 1
MAX_WRITE_SECONDS = 5
"""Short enough to notice an outage before the follower's lease runs out, so that pages name the true cause."""
_GOOD_WRITES_TO_RECOVER = 3
"""More than one, so that the follower has renewed its lease by the time that the warning goes."""

_problem = ""


def write_problem() -> str:
    """A sentence for a page, or empty while writes work."""
    return _problem


@asynccontextmanager
async def checking_writes() -> AsyncIterator[None]:
    async with (
        DatabaseThread("write check") as database,
        supervising({"Checking the database": every(_CHECK_SECONDS, _check, database)}),
    ):
        yield


async def _check(database: DatabaseThread) -> None:
    """Returns once writes work."""
    good_writes_needed = 1
    while True:
        if cause := await _try_writing(database):
            _set_problem(f"The database cannot be written: {cause}.")
            good_writes_needed = _GOOD_WRITES_TO_RECOVER
        elif not (good_writes_needed := good_writes_needed - 1):
            return _set_problem("")
        await asyncio.sleep(_CHECK_SECONDS)


async def _try_writing(database: DatabaseThread) -> str:
    """Returns why it failed, or empty."""
    try:
        async with asyncio.timeout(MAX_WRITE_SECONDS):
            await database.run(_write)
    except TimeoutError:
        return outages.LOCKED
    except (DatabaseError, InterfaceError) as error:
        return outages.outage_cause(error) or f"it refused a write ({type(error).__name__})"
    return ""


def _write() -> None:
    """Creates and deletes a row, since an empty transaction would not reach the disk."""
    with writing():
        Follower.objects.create(id=secrets.token_hex(8), alive_until=timezone.now()).delete()


def _set_problem(problem: str) -> None:
    global _problem
    if problem != _problem:
        _problem = problem
        logger.warning("%s", problem or "The database can be written again.")
        bus.deliver(bus.SYNC, None)
