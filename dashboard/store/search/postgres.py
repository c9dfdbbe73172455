"""A tsvector for each event, under a GIN index.

Keys can commit out of order here, so a cursor would skip events. A trigger queues each one in its own transaction.
"""

from collections.abc import Sequence

from dashboard.store.search.index import SAMPLE, Entry, Index, run

# The function behind `@@`. It keeps the planner from reading a common word's whole GIN list for one session.
_HAS_TERMS = "ts_match_vq(words, %s::tsquery)"


class PostgresIndex(Index):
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
        event_pks, session_ids, tokens = map(list, zip(*entries, strict=True))
        run(
            """
            WITH claimed AS (
                DELETE FROM search_queue
                WHERE event IN (SELECT event FROM search_queue WHERE event = ANY(%s) FOR UPDATE SKIP LOCKED)
                RETURNING event
            )
            INSERT INTO search_entry
            SELECT event, session_id, array_to_tsvector(string_to_array(tokens, ' '))
            FROM unnest(%s::bigint[], %s::text[], %s::text[]) AS entry (event, session_id, tokens)
            JOIN claimed USING (event) WHERE tokens <> ''
            """,
            event_pks,
            event_pks,
            session_ids,
            tokens,
        )

    def remove(self, event_pks: Sequence[int]) -> None:
        # The queue first: that waits for an indexer that has claimed these, whose entries the next statement sees.
        run("DELETE FROM search_queue WHERE event = ANY(%s)", list(event_pks))
        run("DELETE FROM search_entry WHERE event = ANY(%s)", list(event_pks))

    def condition(self, terms: Sequence[str]) -> tuple[str, list[str]]:
        query = _query(terms)
        matching = "SELECT session_id FROM search_entry WHERE words @@ %s::tsquery"
        [(matches, sessions)] = run(
            f"SELECT count(*), count(DISTINCT session_id) FROM ({matching} LIMIT {SAMPLE}) AS sample", query
        )
        if matches == SAMPLE and sessions > 10:
            # OFFSET 0 makes Postgres test each session in the list's order, which soon fills a page.
            own = "search_entry WHERE session_id = store_session.id"
            return f"EXISTS (SELECT 1 FROM {own} AND {_HAS_TERMS} OFFSET 0)", [query]
        return f"store_session.id IN ({matching} GROUP BY session_id)", [query]

    def first_events(self, terms: Sequence[str], session_ids: Sequence[str], each: int) -> list[int]:
        rows = run(
            "SELECT event FROM unnest(%s::text[]) AS listed (id), LATERAL (SELECT event FROM search_entry"
            " WHERE session_id = listed.id AND words @@ %s::tsquery ORDER BY event LIMIT %s) AS first",
            list(session_ids),
            _query(terms),
            each,
        )
        return [pk for (pk,) in rows]


def _query(terms: Sequence[str]) -> str:
    return " & ".join(f"'{term}'" for term in terms)
