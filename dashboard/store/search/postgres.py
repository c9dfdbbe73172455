"""A tsvector for each event, under a GIN index.

Keys can commit out of order here, so a cursor would skip events. A trigger queues each one in its own transaction.
"""

from collections.abc import Sequence

from dashboard.store.search.index import Entry, Index, Sql, run
from dashboard.store.search.query import Term


class PostgresIndex(Index):
    contains = "strpos(words, %s) > 0"

    def waiting(self, events: int, characters: int) -> str:
        # The client gets all rows at once, so the size is bounded here. An array keeps the plan to key lookups.
        return f"""
            FROM (
                SELECT *, sum(octet_length(raw)) OVER (ORDER BY id) - octet_length(raw) AS before FROM store_event
                WHERE id = ANY(ARRAY(SELECT event FROM search_queue ORDER BY event LIMIT {events}))
            ) AS queued WHERE before < {characters} ORDER BY id
        """

    def purge_some(self) -> bool:
        """An event that was deleted without `remove` would stay at the head of the queue for ever."""
        return bool(
            run(
                "DELETE FROM search_queue"
                " WHERE event = ANY(ARRAY(SELECT event FROM search_queue ORDER BY event LIMIT 500))"
                " AND NOT EXISTS (SELECT 1 FROM store_event WHERE id = event OFFSET 0) RETURNING event"
            )
        )

    def backlog(self) -> int:
        return run("SELECT coalesce(max(event) - min(event) + 1, 0) FROM search_queue")[0][0]

    def add(self, entries: Sequence[Entry]) -> None:
        event_pks, session_ids, words = map(list, zip(*entries, strict=True))
        run(
            """
            WITH claimed AS (
                DELETE FROM search_queue
                WHERE event IN (SELECT event FROM search_queue WHERE event = ANY(%s) FOR UPDATE SKIP LOCKED)
                RETURNING event
            )
            INSERT INTO search_entry
            SELECT event, session_id, words, array_to_tsvector(string_to_array(trim(words), ' '))
            FROM unnest(%s::bigint[], %s::text[], %s::text[]) AS entry (event, session_id, words)
            JOIN claimed USING (event) WHERE words <> ''
            """,
            event_pks,
            event_pks,
            session_ids,
            words,
        )

    def remove(self, event_pks: Sequence[int]) -> None:
        # The queue first: that waits for an indexer that has claimed these, whose entries the next statement sees.
        run("DELETE FROM search_queue WHERE event = ANY(%s)", list(event_pks))
        run("DELETE FROM search_entry WHERE event = ANY(%s)", list(event_pks))

    def replace(self, entries: Sequence[Entry]) -> bool:
        event_pks = [entry.event_pk for entry in entries]
        self.remove(event_pks)
        run("INSERT INTO search_queue SELECT unnest(%s::bigint[])", event_pks)
        self.add(entries)
        return True

    def reset(self) -> None:
        # The entries first: that waits for an indexer that has claimed some events, which are then queued again.
        run("TRUNCATE search_entry")
        run("INSERT INTO search_queue SELECT id FROM store_event ON CONFLICT DO NOTHING")

    def candidates(self, terms: Sequence[Term], first_event: int) -> Sql:
        """Ignores the order of words: a tsvector's positions end at 16,383, and at 255 for each word."""
        lexemes = (" & ".join(f"'{word}'" for word in term.words) + ":*" * term.is_prefix for term in terms)
        return "lexemes @@ %s::tsquery AND event >= %s", [" & ".join(lexemes), first_event]

    def first_events(self, condition: Sql, session_ids: Sequence[str], each: int) -> list[int]:
        where, parameters = condition
        rows = run(
            "SELECT event FROM unnest(%s::text[]) AS listed (id), LATERAL (SELECT event FROM search_entry"
            f" WHERE session_id = listed.id AND {where} ORDER BY event LIMIT %s) AS first",
            list(session_ids),
            *parameters,
            each,
        )
        return [pk for (pk,) in rows]

    def rows_of(self, values: Sequence[int] | Sequence[str]) -> Sql:
        kind = "text" if isinstance(values[0], str) else "bigint"
        return f"unnest(%s::{kind}[]) AS listed (value)", [list(values)]
