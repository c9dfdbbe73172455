"""The list of sessions: filtered, searched, sorted, and paged by a cursor."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Case, Q, When

from dashboard.store import search
from dashboard.store.days import Days
from dashboard.store.models import Session
from dashboard.store.search.query import Query
from dashboard.store.sessions.scope import Scope
from dashboard.trace.fields import from_stamp, to_stamp
from dashboard.trace.status import State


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
    query: Query
    states: tuple[str, ...]
    agent: str
    days: Days
    has_errors: bool | None
    sort: Sort
    before: ListCursor | None
    scope: Scope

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
    column = selection.sort.column
    sessions = Session.objects.defer("raw").order_by(f"-{column}", "-id")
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
    found = list(sessions[: size + 1])
    return found[:size], selection.place_of(found[size - 1]) if len(found) > size else None


def agent_names() -> list[str]:
    names = Session.objects.exclude(agent_name="").values_list("agent_name", flat=True).distinct()
    return sorted(names, key=str.casefold)
