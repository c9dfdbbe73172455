"""How to write, and how to reach the database from async code."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import ParamSpec, TypeVar

from django.db import DatabaseError, InterfaceError, connection, connections, transaction

from dashboard.runtime import bus
from dashboard.store.database.write_order import mark_background_thread, wait_while_paused, write_turn

P = ParamSpec("P")
T = TypeVar("T")

_WRITER = "threadboard write"
_BEGIN_WRITE = f"SET LOCAL application_name = '{_WRITER}'; SET LOCAL idle_in_transaction_session_timeout = '6s'"
_END_STALLED = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = '{_WRITER}'
      AND wait_event_type = 'Client' AND state_change < now() - interval '5 seconds'
"""


@contextmanager
def writing() -> Iterator[None]:
    """A write transaction. Keep it short, and never call the network inside it."""
    is_outermost = not connection.in_atomic_block
    with write_turn() if is_outermost else nullcontext(), transaction.atomic():
        if is_outermost and connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(_BEGIN_WRITE)
        yield


def end_stalled_writes() -> None:
    """Rolls back the writes of a process that is paused or cut off, and so frees their rows.

    Postgres's own `idle_in_transaction_session_timeout` misses one that stops inside a pipeline or a large result.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(_END_STALLED)


def announce(*topics: str) -> None:
    """Publishes the topics on the bus once the transaction has committed."""
    for topic in topics:
        transaction.on_commit(partial(bus.publish, topic))


class DatabaseThread:
    """Runs queries in order on a thread of its own, so that they stall neither the loop nor Django's shared thread."""

    def __init__(self, name: str, *, is_bulk: bool = False, has_urgent_work: bool = False) -> None:
        """Bulk work pauses for a person's write. It also gives way to urgent work, unless that may be its own."""
        mark = partial(mark_background_thread, is_bulk=is_bulk, gives_way=is_bulk and not has_urgent_work)
        self._new_executor = partial(ThreadPoolExecutor, 1, name, mark)
        self._executor = self._new_executor()

    async def __aenter__(self) -> "DatabaseThread":
        self._executor = self._new_executor()  # A loop that is restarted enters again.
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(self.run(connections.close_all))
        self._executor.shutdown()

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._executor.submit(_run_job, partial(function, *args, **kwargs)))


def _run_job(function: Callable[[], T]) -> T:
    wait_while_paused()
    try:
        return function()
    except (DatabaseError, InterfaceError):
        connection.close()  # It may be broken; the next query opens a new one.
        raise
