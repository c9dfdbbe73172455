"""How to write, and how to reach the database from async code."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import ParamSpec, TypeVar

from django.db import DatabaseError, InterfaceError, connection, connections, transaction

from dashboard.runtime import bus

P = ParamSpec("P")
T = TypeVar("T")

_FIRST_WRITE_SECONDS = 0.06
_NEXT_WRITE_SECONDS = 0.025
"""How long SQLite's write lock is kept free for a request's first write, and for one that follows."""
MAX_BULK_WAIT_SECONDS = 0.1
"""However many requests reserve the write lock, so that they cannot stop events from being stored."""
_this_thread = threading.local()

_WRITER = "threadboard write"
_BEGIN_WRITE = f"SET LOCAL application_name = '{_WRITER}'; SET LOCAL idle_in_transaction_session_timeout = '6s'"
_END_STALLED = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = '{_WRITER}'
      AND wait_event_type = 'Client' AND state_change < now() - interval '5 seconds'
"""


class _WriteLock:
    """Orders a process's writes to SQLite, whose own wait for the write lock sleeps for up to 100 ms between tries."""

    def __init__(self) -> None:
        self._writer = threading.Condition()
        self._bulk_writer = threading.RLock()
        self._reserved_until = 0.0

    def reserve(self, seconds: float) -> None:
        self._reserved_until = time.monotonic() + seconds

    @property
    def is_reserved(self) -> bool:
        return time.monotonic() < self._reserved_until

    @contextmanager
    def held(self) -> Iterator[None]:
        """Bulk threads queue among themselves first, so that a request waits for at most one of their transactions."""
        is_bulk, is_background = getattr(_this_thread, "is_bulk", False), hasattr(_this_thread, "is_bulk")
        with self._bulk_writer if is_bulk else nullcontext(), self._writer:
            if is_bulk:
                self._wait_out_reservation()
            yield
            if not is_background:
                self.reserve(_NEXT_WRITE_SECONDS)  # A decision is followed by the note that it is being sent.

    def _wait_out_reservation(self) -> None:
        latest = time.monotonic() + MAX_BULK_WAIT_SECONDS
        while (seconds := min(self._reserved_until, latest) - time.monotonic()) > 0:
            self._writer.wait(seconds)  # Frees the lock meanwhile.


_sqlite_lock = _WriteLock()


def expect_write() -> None:
    """Keeps SQLite's write lock from bulk work for a moment, for a request that is about to need it."""
    _sqlite_lock.reserve(_FIRST_WRITE_SECONDS)


def is_write_expected() -> bool:
    return _sqlite_lock.is_reserved


@contextmanager
def writing() -> Iterator[None]:
    """A write transaction. Keep it short, and never call the network inside it."""
    is_sqlite, is_outermost = connection.vendor == "sqlite", not connection.in_atomic_block
    with _sqlite_lock.held() if is_sqlite and is_outermost else nullcontext(), transaction.atomic():
        if is_outermost and not is_sqlite:
            with connection.cursor() as cursor:
                cursor.execute(_BEGIN_WRITE)
        yield


def checkpoint_log() -> None:
    """Copies SQLite's write-ahead log into the database.

    Before SQLite 3.51.3, a checkpoint during another connection's write can corrupt the file. So one connection holds
    the write lock, which stops other processes too, while a second makes the checkpoint. The modes that take the lock
    themselves wait for readers, and go on without it after a timeout.
    """
    if connection.vendor == "sqlite":
        name = connection.settings_dict["NAME"]
        with writing(), connection.wrap_database_errors, closing(sqlite3.connect(name)) as second:
            second.execute("PRAGMA wal_checkpoint(PASSIVE)")


def truncate_log() -> bool:
    """Drops the old pages in SQLite's write-ahead log. Returns False while a reader still needs them.

    The first write after a full checkpoint starts the log anew, and cuts it to its connection's size limit.
    """
    if connection.vendor != "sqlite":
        return True
    name = connection.settings_dict["NAME"]
    with _sqlite_lock.held(), connection.wrap_database_errors, closing(sqlite3.connect(name, timeout=30)) as second:
        checkpoint_log()
        second.executescript("PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit=0; PRAGMA user_version=0")
        [(page_size,)] = second.execute("PRAGMA page_size")
        return bool(Path(f"{name}-wal").stat().st_size < 2 * page_size)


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

    def __init__(self, name: str, *, is_bulk: bool = False) -> None:
        """On SQLite, bulk threads take turns, so that a person's write waits for at most one of theirs."""
        self._new_executor = partial(ThreadPoolExecutor, 1, name, lambda: setattr(_this_thread, "is_bulk", is_bulk))
        self._executor = self._new_executor()

    async def __aenter__(self) -> "DatabaseThread":
        self._executor = self._new_executor()  # A loop that is restarted enters again.
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(self.run(connections.close_all))
        self._executor.shutdown()

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._executor.submit(_reconnecting, partial(function, *args, **kwargs)))


def _reconnecting(function: Callable[[], T]) -> T:
    try:
        return function()
    except (DatabaseError, InterfaceError):
        connection.close()  # It may be broken; the next query opens a new one.
        raise
