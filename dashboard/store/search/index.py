"""What each database's index must be able to do. Both keep an event's words in a row of `search_entry`."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import connection

from dashboard.store.search import text
from dashboard.store.search.query import Term
from dashboard.store.search.words import indexed_words
from dashboard.trace.decoding import decode

logger = logging.getLogger(__name__)

Sql = tuple[str, list[Any]]
"""A piece of SQL, and its parameters."""


class Entry(NamedTuple):
    event_pk: int
    session_id: str
    words: str
    """Empty if there is nothing to find."""

    @classmethod
    def of(cls, event_pk: int, session_id: str, raw: str | None) -> "Entry":
        try:
            words = indexed_words(text.searchable_text(decode(raw), words_only=True)) if raw else ""
        except Exception:  # Events are indexed in order, so raising would keep out all later ones.
            logger.exception("Search leaves out an event of %s", session_id)
            words = ""
        return cls(event_pk, session_id, words)


class Index(ABC):
    contains: str
    """SQL, true of an entry whose words contain the parameter."""
    is_current = "TRUE"
    """SQL, false of an entry from before the last `reset`."""

    @abstractmethod
    def waiting(self, events: int, characters: int) -> str:
        """SQL, from FROM on, for the oldest unindexed rows of `store_event`. Reading may stop after `characters`."""

    @abstractmethod
    def backlog(self) -> int: ...

    @abstractmethod
    def add(self, entries: Sequence[Entry]) -> None:
        """Leaves out the events that another process has indexed or deleted since they were read."""

    @abstractmethod
    def remove(self, event_pks: Sequence[int]) -> None: ...

    @abstractmethod
    def replace(self, entries: Sequence[Entry]) -> bool:
        """For events whose text has changed. Returns False if an indexer may yet add what it read before."""

    @abstractmethod
    def reset(self) -> None:
        """Makes every stored event wait to be indexed."""

    @abstractmethod
    def purge_some(self) -> bool:
        """Clears some of what deleted events have left behind, and returns whether more is left."""

    @abstractmethod
    def candidates(self, terms: Sequence[Term], first_event: int) -> Sql:
        """A condition for the full-text index. Entries from `first_event` on with all terms meet it, and others may."""

    @abstractmethod
    def first_events(self, condition: Sql, session_ids: Sequence[str], each: int) -> list[int]:
        """Reads each session's entries in order, until enough of them meet the condition."""

    @abstractmethod
    def rows_of(self, values: Sequence[int] | Sequence[str]) -> Sql:
        """A table of these values, named `listed`, with the column `value`."""


def run(sql: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []
