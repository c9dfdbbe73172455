"""A contentless FTS5 table.

An entry's rowid is its session's number followed by its event's key. A match therefore names its session without a
join, and one session's matches are one range, which FTS5 can seek.

Under the write lock, rows travel as one JSON value: Python gives up its interpreter lock for every row of a query.
"""

import json
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from django.db import connection

from dashboard.store.database.transactions import writing
from dashboard.store.search.index import SAMPLE, SEARCHED_RAW, Entry, Index, run

_EVENT_BITS = 36
_EVENT_MASK = 2**_EVENT_BITS - 1
_PURGED_PAGES = 100
_LISTED = "(SELECT value FROM json_each(%s))"
_LAST_INDEXED = "(SELECT last_event FROM search_progress)"
_MATCHES = "FROM search_entry WHERE search_entry MATCH %s"
_IN_SESSION = f"search_entry.rowid BETWEEN number << {_EVENT_BITS} AND (number << {_EVENT_BITS}) + {_EVENT_MASK}"


class _Purge(IntEnum):
    DONE = 0
    BEGUN = 1
    DUE = 2


class SqliteIndex(Index):
    def waiting(self, events: int, characters: int) -> str:
        # With one writer at a time, keys commit in order, and AUTOINCREMENT never gives one out again.
        return f"FROM store_event WHERE id > {_LAST_INDEXED} ORDER BY id LIMIT {events}"

    def backlog(self) -> int:
        return max(0, run(f"SELECT coalesce(max(id), 0) - {_LAST_INDEXED} FROM store_event")[0][0])

    def add(self, entries: Sequence[Entry]) -> None:
        last = entries[-1].event_pk
        due = set(_json(f"SELECT json_group_array(id) FROM store_event WHERE id > {_LAST_INDEXED} AND id <= %s", last))
        entries = [entry for entry in entries if entry.tokens and entry.event_pk in due]
        run(
            "INSERT INTO search_session (session_id) SELECT value FROM json_each(%s)"
            " WHERE value NOT IN (SELECT session_id FROM search_session)",
            _session_ids(entries),
        )
        _write("INSERT INTO search_entry (rowid, words) SELECT CAST(key AS INTEGER), value", entries)
        run("UPDATE search_progress SET last_event = max(last_event, %s)", last)

    def remove(self, event_pks: Sequence[int]) -> None:
        listed = json.dumps(list(event_pks))
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT id, session_id, {SEARCHED_RAW} FROM store_event"
                f" WHERE id IN {_LISTED} AND id <= {_LAST_INDEXED}",
                [listed],
            )
            entries = [entry for row in cursor if (entry := Entry.of(*row)).tokens]
        if entries:
            deleted = "SELECT 'delete', CAST(key AS INTEGER), value"
            _write(f"INSERT INTO search_entry (search_entry, rowid, words) {deleted}", entries)
            run("UPDATE search_progress SET purge = %s", _Purge.DUE)
        run(
            f"DELETE FROM search_session WHERE session_id IN (SELECT session_id FROM store_event WHERE id IN {_LISTED})"
            " AND NOT EXISTS (SELECT 1 FROM store_event"
            f" WHERE store_event.session_id = search_session.session_id AND id NOT IN {_LISTED})",
            listed,
            listed,
        )

    def purge_some(self) -> bool:
        """FTS5 deletes by adding a marker. The tokens themselves go when all segments are merged into one."""
        if _purge() is _Purge.DONE:
            return False
        with writing():
            [(before,)] = run("SELECT total_changes()")
            # A negative count begins a merge of everything, and a positive one goes on with it.
            pages = -_PURGED_PAGES if _purge() is _Purge.DUE else _PURGED_PAGES
            run("INSERT INTO search_entry (search_entry, rank) VALUES ('merge', %s)", pages)
            has_merged = run("SELECT total_changes()")[0][0] - before > 1
            run("UPDATE search_progress SET purge = %s", _Purge.BEGUN if has_merged else _Purge.DONE)
        return has_merged

    def condition(self, terms: Sequence[str]) -> tuple[str, list[str]]:
        match = _match(terms)
        numbers = f"SELECT rowid >> {_EVENT_BITS} AS number {_MATCHES}"
        [(matches, sessions, span)] = run(
            "SELECT count(*), count(DISTINCT number), max(number) - min(number) + 1"
            f" FROM ({numbers} ORDER BY rowid LIMIT {SAMPLE})",
            match,
        )
        # Where most sessions match, asking each in the list's order soon fills a page. Otherwise, read all matches.
        if matches == SAMPLE and sessions > max(10, span // 3):
            probe = f"EXISTS (SELECT 1 {_MATCHES} AND {_IN_SESSION})"
            return f"EXISTS (SELECT 1 FROM search_session WHERE session_id = store_session.id AND {probe})", [match]
        return f"store_session.id IN (SELECT session_id FROM search_session WHERE number IN ({numbers}))", [match]

    def first_events(self, terms: Sequence[str], session_ids: Sequence[str], each: int) -> list[int]:
        first = f"SELECT rowid & {_EVENT_MASK} AS event {_MATCHES} AND {_IN_SESSION} ORDER BY rowid LIMIT %s"
        rows = run(
            f"SELECT (SELECT json_group_array(event) FROM ({first})) FROM search_session WHERE session_id IN {_LISTED}",
            _match(terms),
            each,
            json.dumps(list(session_ids)),
        )
        return [pk for (pks,) in rows for pk in json.loads(pks)]


def _match(terms: Sequence[str]) -> str:
    return " ".join(f'"{term}"' for term in terms)


def _purge() -> _Purge:
    return _Purge(run("SELECT purge FROM search_progress")[0][0])


def _session_ids(entries: Sequence[Entry]) -> str:
    return json.dumps(list(dict.fromkeys(entry.session_id for entry in entries)))


def _json(query: str, *parameters: object) -> Any:
    return json.loads(run(query, *parameters)[0][0])


def _write(statement: str, entries: Sequence[Entry]) -> None:
    """`statement` selects from pairs of `key`, the rowid, and `value`, the tokens."""
    numbers = _json(
        f"SELECT json_group_object(session_id, number) FROM search_session WHERE session_id IN {_LISTED}",
        _session_ids(entries),
    )
    # FTS5 starts a new segment whenever a rowid is lower than the one before it.
    rows = sorted((numbers[entry.session_id] << _EVENT_BITS | entry.event_pk, entry.tokens) for entry in entries)
    run(f"{statement} FROM json_each(%s)", json.dumps(dict(rows), ensure_ascii=False))
