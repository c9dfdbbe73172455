"""Keeps the index in step with the stored events."""

from collections.abc import Iterable, Sequence

from django.db import connection

from dashboard.runtime.urgency import giving_way
from dashboard.store.database.transactions import writing
from dashboard.store.search.index import Entry, Index, run
from dashboard.store.search.postgres import PostgresIndex
from dashboard.store.search.sqlite import SqliteIndex

BATCH_EVENTS = 200
_BATCH_CHARACTERS = 1_000_000
# Both ends log a message between agents. A transcript shows the coordinator's, whose log has no name.
_SEARCHED_RAW = """
    CASE WHEN is_copy THEN NULL
    WHEN category IN ('message', 'call', 'result', 'error') OR category = 'delegation' AND log = '' THEN raw END
"""


def current_index() -> Index:
    return SqliteIndex() if connection.vendor == "sqlite" else PostgresIndex()


def index_some() -> bool:
    """Indexes one small batch, and returns whether more work is left. Several processes may call it at once."""
    index = current_index()
    entries, is_full = _read_batch(index)
    if entries:
        with writing():
            index.add(entries)
    return is_full or index.purge_some()


def _read_batch(index: Index) -> tuple[list[Entry], bool]:
    entries, size = [], 0
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT id, session_id, length(raw), {_SEARCHED_RAW} {index.waiting(BATCH_EVENTS, _BATCH_CHARACTERS)}"
        )
        for event_pk, session_id, length, raw in giving_way(cursor):
            entries.append(Entry.of(event_pk, session_id, raw))
            size += length
            if size >= _BATCH_CHARACTERS:
                return entries, True
    return entries, len(entries) == BATCH_EVENTS


def forget(event_pks: Iterable[int]) -> None:
    """Takes events out of the index. Call it in the transaction that deletes them."""
    current_index().remove(list(event_pks))


def index_again(event_pks: Sequence[int]) -> bool:
    """Call it in the transaction that changes the events' text. If it returns False, roll back and try later."""
    listed = ", ".join(["%s"] * len(event_pks))
    rows = run(f"SELECT id, session_id, {_SEARCHED_RAW} FROM store_event WHERE id IN ({listed})", *event_pks)
    return not rows or current_index().replace([Entry.of(*row) for row in rows])


def drop_removed_words() -> bool:
    """One small step. Returns whether more is left."""
    return current_index().purge_some()


def reindex() -> None:
    """Has `index_some` go through every event again. Until it reaches one, nothing of that event can be found."""
    with writing():
        current_index().reset()


def backlog() -> int:
    """About how many stored events cannot be found yet."""
    return current_index().backlog()
