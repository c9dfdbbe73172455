"""An FTS5 index over `search_entry`, and the key of the last event that was indexed.

Under the write lock, rows travel as one JSON value: Python gives up its interpreter lock for every row of a query.
"""

import json
from collections.abc import Sequence
from enum import IntEnum

from dashboard.store.database.transactions import writing
from dashboard.store.search.index import Entry, Index, Sql, run
from dashboard.store.search.query import Term

_PURGED_PAGES = 100
_LISTED = "(SELECT value FROM json_each(%s))"
_LAST_INDEXED = "(SELECT last_event FROM search_progress)"


class _Purge(IntEnum):
    DONE = 0
    BEGUN = 1
    DUE = 2


class SqliteIndex(Index):
    contains = "instr(words, %s) > 0"
    is_current = f"+event <= {_LAST_INDEXED}"  # The plus keeps the planner from reading by this range.

    def waiting(self, events: int, characters: int) -> str:
        # With one writer at a time, keys commit in order, and AUTOINCREMENT never gives one out again.
        return f"FROM store_event WHERE id > {_LAST_INDEXED} ORDER BY id LIMIT {events}"

    def backlog(self) -> int:
        return max(0, run(f"SELECT coalesce(max(id), 0) - {_LAST_INDEXED} FROM store_event")[0][0])

    def add(self, entries: Sequence[Entry]) -> None:
        last = entries[-1].event_pk
        waiting = f"SELECT id FROM store_event WHERE id > {_LAST_INDEXED} AND id <= %s ORDER BY id LIMIT %s"
        due = json.loads(run(f"SELECT json_group_array(id) FROM ({waiting})", last, len(entries))[0][0])
        by_key = {entry.event_pk: entry for entry in entries}
        if not due or due[0] not in by_key:  # Since they were read, they were indexed or the index was reset.
            return
        self._write([by_key[pk] for pk in due])
        run("UPDATE search_progress SET last_event = %s", last)

    def replace(self, entries: Sequence[Entry]) -> bool:
        if run(f"SELECT {_LAST_INDEXED}")[0][0] < max(entry.event_pk for entry in entries):
            return False
        self._write(entries)
        return True

    def _write(self, entries: Sequence[Entry]) -> None:
        due = [entry.event_pk for entry in entries]
        self.remove(due)
        run(
            "INSERT INTO search_entry SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),"
            " json_extract(value, '$[2]') FROM json_each(%s)",
            json.dumps([entry for entry in entries if entry.words], ensure_ascii=False),
        )
        added = f"SELECT event, words FROM search_entry WHERE event IN {_LISTED}"
        run(f"INSERT INTO search_index (rowid, words) {added}", json.dumps(due))

    def remove(self, event_pks: Sequence[int]) -> None:
        listed, entries = json.dumps(list(event_pks)), f"FROM search_entry WHERE event IN {_LISTED}"
        if run(f"SELECT 1 {entries} LIMIT 1", listed):
            run(
                f"INSERT INTO search_index (search_index, rowid, words) SELECT 'delete', event, words {entries}", listed
            )
            run(f"DELETE {entries}", listed)
            run("UPDATE search_progress SET purge = %s", _Purge.DUE)

    def reset(self) -> None:
        """`add` replaces the old entries one batch at a time. Deleting them here would hold the write lock for long."""
        run("UPDATE search_progress SET last_event = 0")

    def purge_some(self) -> bool:
        """FTS5 deletes by adding a marker. The words themselves go when all segments are merged into one."""
        if _purge() is _Purge.DONE:
            return False
        with writing():
            [(before,)] = run("SELECT total_changes()")
            # A negative count begins a merge of everything, and a positive one goes on with it.
            pages = -_PURGED_PAGES if _purge() is _Purge.DUE else _PURGED_PAGES
            run("INSERT INTO search_index (search_index, rank) VALUES ('merge', %s)", pages)
            has_merged = run("SELECT total_changes()")[0][0] - before > 1
            run("UPDATE search_progress SET purge = %s", _Purge.BEGUN if has_merged else _Purge.DONE)
        return has_merged

    def candidates(self, terms: Sequence[Term], first_event: int) -> Sql:
        match = " ".join(f'"{" ".join(term.words)}"{"*" * term.is_prefix}' for term in terms)
        return "event IN (SELECT rowid FROM search_index WHERE search_index MATCH %s AND rowid >= %s)", [
            match,
            first_event,
        ]

    def first_events(self, condition: Sql, session_ids: Sequence[str], each: int) -> list[int]:
        where, parameters = condition
        first = f"SELECT event FROM search_entry WHERE session_id = listed.value AND {where} ORDER BY event LIMIT %s"
        rows = run(
            f"SELECT (SELECT json_group_array(event) FROM ({first})) FROM json_each(%s) AS listed",
            *parameters,
            each,
            json.dumps(list(session_ids)),
        )
        return [pk for (pks,) in rows for pk in json.loads(pks)]

    def rows_of(self, values: Sequence[int] | Sequence[str]) -> Sql:
        return "json_each(%s) AS listed", [json.dumps(list(values))]


def _purge() -> _Purge:
    return _Purge(run("SELECT purge FROM search_progress")[0][0])
