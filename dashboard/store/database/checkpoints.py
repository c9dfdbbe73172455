"""Copies SQLite's write-ahead log into the database.

Before SQLite 3.51.3, the file can be corrupted if a write starts the log anew just as a checkpoint begins. So SQLite's
own checkpoints are off, and ours run under the write lock or beside a reader. Either rules that out in every process.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from time import monotonic

from django.db import connection

from dashboard.store.database.transactions import writing
from dashboard.store.database.write_order import write_turn

# The other modes take the write lock themselves, but wait for readers, and go on without it after a timeout.
_CHECKPOINT = "PRAGMA wal_checkpoint(PASSIVE)"
_MAX_PASSES = 3
_SHORT_PASS_SECONDS = 0.02
"""Writes add little to the log during such a pass, so little is left to copy under the lock."""


def checkpoint_log() -> None:
    """Writes go on meanwhile, and wait only while what they added is copied too, so that the log can start anew."""
    if connection.vendor != "sqlite":
        return
    with _new_connection() as copier:
        for _ in range(_MAX_PASSES):
            began = monotonic()
            _copy_beside_writes(copier)
            if monotonic() - began < _SHORT_PASS_SECONDS:
                break
        with writing():
            copier.execute(_CHECKPOINT)


def _copy_beside_writes(copier: sqlite3.Connection) -> None:
    with _new_connection() as reader:
        # While it reads, either the log cannot start anew, or nothing can be copied.
        reader.executescript("BEGIN; SELECT 1 FROM sqlite_master LIMIT 1")
        copier.execute(_CHECKPOINT)
    os.fsync(_descriptor(_name()))  # SQLite would leave this to the checkpoint under the lock.


def truncate_log() -> bool:
    """Drops the old pages in the log. Returns False while a reader still needs them.

    The first write after a full checkpoint starts the log anew, and cuts it to its connection's size limit.
    """
    if connection.vendor != "sqlite":
        return True
    with write_turn(), _new_connection() as second:
        checkpoint_log()
        second.executescript("PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit=0; PRAGMA user_version=0")
        [(page_size,)] = second.execute("PRAGMA page_size")
        return bool(Path(f"{_name()}-wal").stat().st_size < 2 * page_size)


def _name() -> str:
    return str(connection.settings_dict["NAME"])


@contextmanager
def _new_connection() -> Iterator[sqlite3.Connection]:
    with connection.wrap_database_errors, closing(sqlite3.connect(_name(), timeout=30)) as new:
        yield new


@cache
def _descriptor(name: str) -> int:
    """Never closed: closing any descriptor of the file would drop the locks of all of this process's connections."""
    return os.open(name, os.O_RDONLY)
