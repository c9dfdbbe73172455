"""What each database's index must be able to do."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import connection

from dashboard.store.search import words
from dashboard.trace.decoding import decode

logger = logging.getLogger(__name__)

SAMPLE = 5000
"""How many matches are read to tell a common word from a rare one."""

SEARCHED_RAW = "CASE WHEN NOT is_copy AND category IN ({}) THEN raw END".format(
    ", ".join(f"'{category}'" for category in words.SEARCHED)
)
"""SQL for an event's JSON, or NULL if search leaves it out."""


class Entry(NamedTuple):
    event_pk: int
    session_id: str
    tokens: str
    """Separated by spaces. Empty if there is nothing to find."""

    @classmethod
    def of(cls, event_pk: int, session_id: str, raw: str | None) -> "Entry":
        try:
            tokens = words.tokens(words.searchable_text(decode(raw))) if raw else ""
        except Exception:  # Events are indexed in order, so raising would keep out all later ones.
            logger.exception("Search leaves out an event of %s", session_id)
            tokens = ""
        return cls(event_pk, session_id, tokens)


class Index(ABC):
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

    def purge_some(self) -> bool:
        """Clears some of what `remove` has left on disk, and returns whether more is left."""
        return False

    @abstractmethod
    def condition(self, terms: Sequence[str]) -> tuple[str, list[str]]:
        """SQL and its parameters, true of each `store_session` that has an event with all of the terms."""

    @abstractmethod
    def first_events(self, terms: Sequence[str], session_ids: Sequence[str], each: int) -> list[int]: ...


def run(sql: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []
