"""Finds the entries that have some terms, in one of two ways.

The full-text index reads every match, which is quick only for rare terms. For common ones it is quicker to read the
entries of each session in the list's order until the page is full. A sample of the entries tells which they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dashboard.store.search.index import Index, Sql, run
from dashboard.store.search.query import Term

SAMPLE = 800
MAX_SCANNED_ENTRIES = 5000
"""The hits of a page are found without the full-text index if its sessions have no more entries than this."""

_MIN_SESSIONS_WITH_COMMON_TERMS = 2
"""In each half of the sample."""
_MAX_SHARE_OF_SELECTIVE_TERM = 0.05


@dataclass(frozen=True)
class Lookup:
    index: Index
    terms: Sequence[Term]

    @cached_property
    def is_common(self) -> bool:
        """Whether matches are spread over old and new sessions, so that a page soon fills wherever it starts."""
        middle = len(self._sample) // 2
        return all(
            len({session_id for session_id, has_terms in half if all(has_terms)}) >= _MIN_SESSIONS_WITH_COMMON_TERMS
            for half in (self._sample[:middle], self._sample[middle:])
        )

    def exists(self, column: str, value: str) -> Sql:
        """A condition: an entry matches whose `column` equals the SQL expression `value`."""
        has_terms, texts = self._has_terms
        # Postgres would turn EXISTS into a join that reads every entry.
        return f"(SELECT 1 FROM search_entry WHERE {column} = {value} AND {has_terms} LIMIT 1) IS NOT NULL", texts

    def select(self, columns: str, first_event: int = 0) -> Sql:
        """All matching entries from `first_event` on, through the full-text index."""
        has_terms, texts = self._has_terms
        candidates, parameters = self.index.candidates(self._selective_terms, first_event)
        return f"SELECT {columns} FROM search_entry WHERE {candidates} AND {has_terms}", [*parameters, *texts]

    def first_events(self, session_ids: Sequence[str], each: int) -> list[int]:
        listed, ids = self.index.rows_of(session_ids)
        in_sessions = f"session_id IN (SELECT value FROM {listed})"
        some = f"SELECT 1 FROM search_entry WHERE {in_sessions} LIMIT {MAX_SCANNED_ENTRIES + 1}"
        if run(f"SELECT count(*) FROM ({some}) AS entries", *ids)[0][0] <= MAX_SCANNED_ENTRIES or self.is_common:
            return self.index.first_events(self._has_terms, session_ids, each)
        # Leaves the matches in older history unread.
        oldest = "SELECT min(event) FROM search_entry WHERE session_id = value"
        [(first_event,)] = run(f"SELECT coalesce(min(({oldest})), 0) FROM {listed}", *ids)
        matches, parameters = self.select("event, session_id", first_event)
        rows = run(
            f"WITH matches AS MATERIALIZED ({matches}) SELECT event FROM ("
            " SELECT event, row_number() OVER (PARTITION BY session_id ORDER BY event) AS place"
            f" FROM matches WHERE {in_sessions}) AS numbered WHERE place <= %s",
            *parameters,
            *ids,
            each,
        )
        return [pk for (pk,) in rows]

    @property
    def _has_terms(self) -> Sql:
        conditions = [self.index.is_current] + [self.index.contains] * len(self.terms)
        return " AND ".join(conditions), [term.text for term in self.terms]

    @property
    def _selective_terms(self) -> Sequence[Term]:
        """Checking a common term on the matches of a rare one costs less than reading all of its own."""
        most = _MAX_SHARE_OF_SELECTIVE_TERM * len(self._sample)
        counts = [sum(has_terms[place] for _, has_terms in self._sample) for place in range(len(self.terms))]
        return [term for term, count in zip(self.terms, counts, strict=True) if count <= most] or self.terms

    @cached_property
    def _sample(self) -> list[tuple[str, list[bool]]]:
        """Entries from old to new, half of them from the newest quarter: the session, and whether it has each term."""
        [(first, last)] = run("SELECT (SELECT min(event) FROM search_entry), (SELECT max(event) FROM search_entry)")
        if first is None:
            return []
        listed, keys = self.index.rows_of([last - (last - first) * step**2 // SAMPLE**2 for step in range(SAMPLE)])
        rows = run(
            f"SELECT session_id, {', '.join([self.index.contains] * len(self.terms))} FROM search_entry"
            f" WHERE event IN (SELECT (SELECT min(event) FROM search_entry WHERE event >= value) FROM {listed})"
            " ORDER BY event",
            *(term.text for term in self.terms),
            *keys,
        )
        return [(session_id, has_terms) for session_id, *has_terms in rows]
