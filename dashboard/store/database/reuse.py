"""Shares database connections among requests."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, Full, LifoQueue
from typing import Any
from weakref import WeakSet

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

MAX_IDLE_CONNECTIONS = 2


def release_connection() -> None:
    """Call it before a long wait, or a slow API would leave no connection in Postgres's pool for other requests."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()


class IdleConnections:
    """A pool for SQLite, since Django has one only for Postgres.

    Each request has a new thread, and so would open a connection, read the schema and plan each query again: 3 ms.
    """

    def __init__(self) -> None:
        self._idle: LifoQueue[BaseDatabaseWrapper] = LifoQueue(MAX_IDLE_CONNECTIONS)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """For a request's thread. A connection that is not taken back stays the thread's, and Django closes it."""
        with suppress(Empty):
            connections[DEFAULT_DB_ALIAS] = self._idle.get_nowait()
        database = connections[DEFAULT_DB_ALIAS]
        cursors: WeakSet[Any] = WeakSet()

        def note_cursor(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
            cursors.add(context["cursor"].cursor)
            return execute(sql, params, many, context)

        with database.execute_wrapper(note_cursor):
            yield
        # A cursor that is partly read would keep the next request on an old snapshot.
        is_in_use = bool(cursors) or database.in_atomic_block
        if database.vendor == "sqlite" and database.connection and not (is_in_use or database.errors_occurred):
            if not database.allow_thread_sharing:
                database.inc_thread_sharing()
            with suppress(Full):
                self._idle.put_nowait(database)
                del connections[DEFAULT_DB_ALIAS]

    def close(self) -> None:
        """SQLite moves its write-ahead log into the database's file only when the last connection closes."""
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()
