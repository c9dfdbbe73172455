"""Refuses to start beside other processes when they could not work together."""

import asyncio
import secrets
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from typing import Any

from django.conf import settings
from django.db import connection
from filelock import FileLock, Timeout

from dashboard.management.base import Refusal, own_postgres_connection
from dashboard.runtime.tasks import supervising
from dashboard.store.database.transactions import DatabaseThread

_CHECK_SECONDS = 1
_MAX_WAIT_MILLISECONDS = 10_000
_PROCESS_LOCK_ID, _SECRET_KEY_LOCK_ID = 0x7462_0002, 0x7462_0003
_NEEDS_REDIS = (
    "Another Threadboard process already uses {}, and several work together only through Redis. "
    "Stop it first, or set REDIS_URL for all of them."
)


class StartupLocks:
    """The system or Postgres frees these locks when their holder dies, so a restart never waits for one."""

    def __init__(self) -> None:
        self.postgres: _PostgresLocks | None = None
        self.refusal: Refusal | None = None

    @asynccontextmanager
    async def renewing(self, stop: Callable[[], None]) -> AsyncIterator[None]:
        """Takes the locks again whenever Postgres loses them. Calls `stop` if another process got there first."""
        if not (postgres := self.postgres):
            yield
            return

        async def keep() -> None:
            try:
                while True:
                    await thread.run(postgres.ensure)
                    await asyncio.sleep(_CHECK_SECONDS)
            except Refusal as refusal:
                self.refusal = Refusal(f"Stopping: the connection to Postgres was lost for a while. {refusal}")
                stop()

        async with DatabaseThread("locks") as thread, supervising({"Keeping the start-up locks": keep}):
            yield


@contextmanager
def startup_locks(*, serves: bool, follows: bool) -> Iterator[StartupLocks]:
    locks = StartupLocks()
    with ExitStack() as held:
        if connection.vendor == "postgresql":
            locks.postgres = held.enter_context(closing(_PostgresLocks(serves)))
            locks.postgres.ensure()
        elif settings.THREADBOARD_DEMO:
            _lock_file(held, "The demo is already running on {}. Stop it first.")
        elif not settings.REDIS_URL:
            _lock_file(held, _NEEDS_REDIS)
        elif follows:
            _lock_file(held, "Another process already follows for {}. Several followers need Postgres in DATABASE_URL.")
        yield locks
    if locks.refusal:
        raise locks.refusal


def _lock_file(held: ExitStack, refusal: str) -> None:
    database = connection.settings_dict["NAME"]
    try:
        held.enter_context(FileLock(f"{database}.lock").acquire(blocking=False))
    except Timeout:
        raise Refusal(refusal.format(database)) from None


class _PostgresLocks:
    """Advisory locks, which last as long as one connection."""

    def __init__(self, serves: bool) -> None:
        self._serves = serves
        self._name = f"threadboard locks {secrets.token_hex(8)}"
        self._own: Any = None

    def ensure(self) -> None:
        """Takes the locks unless they are held. An error releases them, and the next call takes them again."""
        try:
            with connection.wrap_database_errors:
                if self._own:
                    self._own.execute("SELECT 1")
                else:
                    self._take()
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        if self._own:
            self._own.close()
            self._own = None

    def _take(self) -> None:
        own = self._own = own_postgres_connection(application_name=self._name, tcp_user_timeout=_MAX_WAIT_MILLISECONDS)
        # After a network failure, Postgres may still hold the locks for our own earlier connection.
        own.execute(
            "SELECT pg_terminate_backend(pid, %s) FROM pg_stat_activity "
            "WHERE application_name = %s AND pid <> pg_backend_pid()",
            [_MAX_WAIT_MILLISECONDS, self._name],
        )
        lock = "pg_try_advisory_lock_shared" if settings.REDIS_URL else "pg_try_advisory_lock"
        if not own.execute(f"SELECT {lock}(%s, 0)", [_PROCESS_LOCK_ID]).fetchone()[0]:
            raise Refusal(_NEEDS_REDIS.format(f"the database {connection.settings_dict['NAME']}"))
        if self._serves:
            ours = zlib.crc32(str(settings.SECRET_KEY).encode()) >> 1
            own.execute("SELECT pg_advisory_lock_shared(%s, %s)", [_SECRET_KEY_LOCK_ID, ours])
            others = own.execute(
                "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND classid = %s AND objid <> %s "
                "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
                [_SECRET_KEY_LOCK_ID, ours],
            )
            if others.fetchone():
                raise Refusal(
                    "Another web process has a different secret, so each would sign out the other's users. "
                    "Give them one THREADBOARD_SECRET_KEY, or one THREADBOARD_DATA_DIR."
                )
