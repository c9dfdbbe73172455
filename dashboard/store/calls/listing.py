"""Chooses calls, in the same way for the page, its CSV and the JSON API."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from dashboard.store import search
from dashboard.store.days import Days
from dashboard.store.models import Session, ToolCall
from dashboard.store.search.query import Query
from dashboard.store.sessions.scope import Scope
from dashboard.store.sessions.transcript import EventKey
from dashboard.trace.fields import to_stamp

MAX_CHOICES = 500
_TABLE = ToolCall._meta.db_table
_CALLS_PER_READ = 100

Calls = QuerySet[ToolCall]


@dataclass(frozen=True)
class Selection:
    """An empty text keeps every call."""

    text: str
    tool: str
    outcome: str
    agent: str
    decider: str
    session_id: str
    writes_only: bool
    days: Days
    scope: Scope

    def calls(self) -> Calls:
        """Newest first, each with its event."""
        columns = {
            "tool_name": self.tool,
            "outcome": self.outcome,
            "agent_name": self.agent,
            "decider_name": self.decider,
            "writes": self.writes_only,
        }
        calls, query = ToolCall.objects.all(), Query(self.text)
        given = {column: value for column, value in columns.items() if value}
        if self.session_id or (self.text and search.is_rare(query)):
            # SQLite takes no index for an expression, and so starts from the session's calls or the text's matches.
            calls = calls.alias(**{f"own_{column}": Coalesce(column, column) for column in given})
            given = {f"own_{column}": value for column, value in given.items()}
        wanted = Q(**{f"{name}__in": [value] for name, value in given.items()})  # A bare `WHERE writes` takes none.
        if self.session_id:
            wanted &= Q(session_id=self.session_id)
        if self.days.start:
            wanted &= Q(position__gte=to_stamp(self.days.start))
        if self.days.end:
            wanted &= Q(position__lte=to_stamp(self.days.end))
        if self.scope:
            wanted &= Q(session_id__in=Session.objects.filter(self.scope.condition()).values("pk"))
        if self.text:
            wanted &= search.event_condition(query, f"{_TABLE}.event_id")
        return calls.filter(wanted).select_related("event").order_by("-position", "-pk")


def read_text(typed: str) -> str:
    """The message of its ValueError continues the parameter's name."""
    if (text := typed.strip()) and not Query(text).terms:
        raise ValueError("must have a word or a number")
    return text


def before(calls: Calls, place: EventKey | None) -> Calls:
    if place is None:
        return calls
    return calls.filter(position__lte=place.position).exclude(position=place.position, pk__gte=place.number)


def in_batches(calls: Calls) -> Iterator[list[ToolCall]]:
    """Each is a query of its own, so that a slow download holds no transaction."""
    place = None
    while batch := list(before(calls, place)[:_CALLS_PER_READ]):
        yield batch
        place = EventKey(batch[-1].position, batch[-1].pk)


def session_names(calls: list[ToolCall]) -> dict[str, str]:
    sessions = Session.objects.filter(pk__in={call.session_id for call in calls})
    return {session.pk: session.name for session in sessions.only("title", "first_message", "agent_name")}


def values_of(column: str) -> list[str]:
    """Goes from each value to the next in the column's index, where DISTINCT would read all of it."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            WITH RECURSIVE found (value) AS (
                SELECT min({column}) FROM {_TABLE} WHERE {column} > ''
                UNION ALL
                SELECT (SELECT min({column}) FROM {_TABLE} WHERE {column} > value) FROM found WHERE value IS NOT NULL
            )
            SELECT value FROM found WHERE value IS NOT NULL LIMIT {MAX_CHOICES}
            """
        )
        return sorted((value for (value,) in cursor.fetchall()), key=str.casefold)
