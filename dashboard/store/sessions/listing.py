"""The list of sessions: filtered, searched, sorted, and paged by a cursor."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from django.db.models import Case, Q, QuerySet, When

from dashboard.store import search
from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.days import Days
from dashboard.store.models import Session
from dashboard.store.search.query import Query
from dashboard.store.sessions.scope import Scope
from dashboard.trace.fields import from_stamp, to_stamp
from dashboard.trace.status import State

_BY_ID = Prepared(lambda: Session.objects.filter(pk__in=slots("ids")).defer("raw"))
_AGENT_NAMES = Prepared(lambda: Session.objects.exclude(agent_name="").values_list("agent_name").distinct())


class Sort(StrEnum):
    """Each has an index, and puts the highest first."""

    ACTIVITY = "activity"
    COST = "cost"
    DURATION = "duration"

    @property
    def column(self) -> str:
        return {Sort.ACTIVITY: "active_at", Sort.COST: "cost_cents", Sort.DURATION: "duration_seconds"}[self]


class ListCursor(NamedTuple):
    """A row's value in the sorted column (a time as its stamp), and its id."""

    value: int
    session_id: str


@dataclass(frozen=True)
class Selection:
    days: Days
    scope: Scope
    query: Query = field(default_factory=lambda: Query(""))
    states: tuple[str, ...] = ()
    agent: str = ""
    has_errors: bool | None = None
    sort: Sort = Sort.ACTIVITY
    before: ListCursor | None = None

    @property
    def filters(self) -> Q:
        """A session is within the days if it had begun by their end and was still active at their start."""
        conditions = {
            "state__in": self.states or None,
            "agent_name": self.agent or None,
            "active_at__gte": self.days.start,
            "created_at__lte": self.days.end,
            "error_count__gt" if self.has_errors else "error_count": None if self.has_errors is None else 0,
        }
        return Q(**{lookup: value for lookup, value in conditions.items() if value is not None})

    def place_of(self, session: Session) -> ListCursor:
        value = getattr(session, self.sort.column)
        return ListCursor(to_stamp(value) if self.sort is Sort.ACTIVITY else value, session.id)


def read_states(text: str) -> tuple[str, ...]:
    """The message of its ValueError continues the parameter's name."""
    states = tuple(dict.fromkeys(text.split(","))) if text else ()
    if not set(states) <= set(State):
        raise ValueError(f"must be one of {', '.join(State)}, or several joined by commas")
    return states


def page(selection: Selection, size: int) -> tuple[list[Session], ListCursor | None]:
    """Returns the sessions, and the cursor of the next page if there is one."""
    is_narrowed = selection.filters or selection.scope or selection.query.parts or selection.before
    found = list(_narrowed(selection)[: size + 1]) if is_narrowed else _first(selection.sort, size + 1).models()
    return found[:size], selection.place_of(found[size - 1]) if len(found) > size else None


def _sorted(sort: Sort) -> QuerySet[Session]:
    return Session.objects.defer("raw").order_by(f"-{sort.column}", "-id")


@cache
def _first(sort: Sort, count: int) -> Prepared[Session]:
    return Prepared(lambda: _sorted(sort)[:count])


def _narrowed(selection: Selection) -> QuerySet[Session]:
    column, sessions = selection.sort.column, _sorted(selection.sort)
    if filters := selection.filters:
        # CASE hides the filters' own indexes. Through those, SQLite would search and sort every session that passes,
        # where the order's index lets it stop at the end of the page.
        sessions = sessions.filter(Case(When(filters, then=True), default=False))
    sessions = sessions.filter(selection.scope.condition())
    if selection.query.parts:
        sessions = sessions.filter(search.matching(selection.query))
    if place := selection.before:
        value = from_stamp(place.value) if selection.sort is Sort.ACTIVITY else place.value
        sessions = sessions.filter(**{f"{column}__lte": value}).exclude(**{column: value}, id__gte=place.session_id)
    return sessions


def by_id(session_ids: Collection[str]) -> dict[str, Session]:
    """Without `raw`, which holds every agent's prompt and tools."""
    return {session.id: session for session in _BY_ID.models(ids=session_ids)} if session_ids else {}


def agent_names() -> list[str]:
    return sorted((name for (name,) in _AGENT_NAMES.rows()), key=str.casefold)
