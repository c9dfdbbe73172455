"""Refuses to start beside other processes when they could not work together."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from django.conf import settings
from django.db import connection
from filelock import FileLock, Timeout

from dashboard.management.base import Refusal, own_postgres_connection

_PROCESSES, _SECRETS = 0x7462_0002, 0x7462_0003
_NEEDS_REDIS = (
    "Another Threadboard process already uses {}, and several work together only through Redis. "
    "Stop it first, or set REDIS_URL for all of them."
)


@contextmanager
def taking_part(*, serves: bool, follows: bool) -> Iterator[None]:
    """The system or Postgres frees these locks when their holder dies, so a restart never waits for one."""
    with ExitStack() as held:
        if connection.vendor == "postgresql":
            _lock_postgres(held, serves)
        elif settings.THREADBOARD_DEMO:
            _lock_file(held, "The demo is already running on {}. Stop it first.")
        elif not settings.REDIS_URL:
            _lock_file(held, _NEEDS_REDIS)
        elif follows:
            _lock_file(held, "Another process already follows for {}. Several followers need Postgres in DATABASE_URL.")
        yield


def _lock_file(held: ExitStack, refusal: str) -> None:
    database = connection.settings_dict["NAME"]
    try:
        held.enter_context(FileLock(f"{database}.lock").acquire(blocking=False))
    except Timeout:
        raise Refusal(refusal.format(database)) from None


def _lock_postgres(held: ExitStack, serves: bool) -> None:
    own = held.enter_context(closing(own_postgres_connection()))
    lock = "pg_try_advisory_lock_shared" if settings.REDIS_URL else "pg_try_advisory_lock"
    if not own.execute(f"SELECT {lock}(%s, 0)", [_PROCESSES]).fetchone()[0]:
        raise Refusal(_NEEDS_REDIS.format(f"the database {connection.settings_dict['NAME']}"))
    if serves:
        ours = zlib.crc32(settings.SECRET_KEY.encode()) >> 1
        own.execute("SELECT pg_advisory_lock_shared(%s, %s)", [_SECRETS, ours])
        others = own.execute(
            "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND classid = %s AND objid <> %s "
            "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            [_SECRETS, ours],
        )
        if others.fetchone():
            raise Refusal(
                "Another web process has a different secret, so each would sign out the other's users. "
                "Give them one THREADBOARD_SECRET_KEY, or one THREADBOARD_DATA_DIR."
            )
