"""Removes the old copies of erased rows from SQLite's files. Each function is one step, and says whether it is done."""

from django.db import connection

from dashboard.store.database.transactions import writing
from dashboard.store.search.index import run

MAX_VACUUMED_BYTES = 100_000_000
"""A vacuum stops all writes while it copies the database."""
MAX_FILLED_BYTES_PER_STEP = 2_000_000


def can_vacuum() -> bool:
    return connection.vendor == "sqlite" and _pragma("page_count") * _pragma("page_size") <= MAX_VACUUMED_BYTES


def clear_unused_space() -> bool:
    """A vacuum also clears the gaps inside pages. In a larger file, a table of zeros takes up every free page."""
    if can_vacuum():
        run("VACUUM")
    elif connection.vendor == "sqlite":
        with writing():
            run("CREATE TABLE IF NOT EXISTS purge_zeros (zeros BLOB)")
            if free := _pragma("freelist_count") * _pragma("page_size"):
                run("INSERT INTO purge_zeros VALUES (zeroblob(%s))", min(free, MAX_FILLED_BYTES_PER_STEP))
                return False
    return True


def free_zeros() -> bool:
    if "purge_zeros" in connection.introspection.table_names():
        with writing():
            if run("DELETE FROM purge_zeros WHERE rowid = (SELECT max(rowid) FROM purge_zeros) RETURNING 1"):
                return False
            run("DROP TABLE purge_zeros")
    return True


def _pragma(name: str) -> int:
    return int(run(f"PRAGMA {name}")[0][0])
