"""Reads what the list of sessions is to show from its address."""

import re
from collections.abc import Mapping
from datetime import date

from dashboard.store.search.words import Query
from dashboard.store.sessions.listing import ListCursor, Selection, Sort
from dashboard.trace.fields import storable
from dashboard.trace.status import State

PARAMETERS = ("q", "state", "agent", "from", "to", "errors", "sort", "before")

_ERRORS = {"": None, "1": True, "yes": True, "true": True, "0": False, "no": False, "false": False}
# The number must be one that a date can hold.
_PLACE = re.compile("(-?[0-9]{1,16}|(?:[01]?[0-9]|2[0-4])[0-9]{16})-(.*)", re.DOTALL)


class BadParameter(ValueError):
    def __init__(self, name: str, must_be: str) -> None:
        super().__init__(f"“{name}” must be {must_be}.")


def read_selection(given: Mapping[str, str]) -> Selection:
    state, sort, errors = given.get("state", ""), given.get("sort") or Sort.ACTIVITY, given.get("errors", "")
    if state and state not in list(State):
        raise BadParameter("state", f"one of {', '.join(State)}")
    if sort not in list(Sort):
        raise BadParameter("sort", f"one of {', '.join(Sort)}")
    if errors not in _ERRORS:
        raise BadParameter("errors", "1 for sessions with errors, or 0 for those without")
    first_day, last_day = _day(given, "from"), _day(given, "to")
    if first_day and last_day and first_day > last_day:
        raise BadParameter("from", "no later than “to”")
    return Selection(
        query=Query(given.get("q", "")),
        state=state,
        agent=storable(given.get("agent", "")),
        first_day=first_day,
        last_day=last_day,
        has_errors=_ERRORS[errors],
        sort=Sort(sort),
        before=_place(given.get("before", "")),
    )


def write_place(place: ListCursor) -> str:
    return f"{place.value}-{place.session_id}"


def _day(given: Mapping[str, str], name: str) -> date | None:
    try:
        return date.fromisoformat(given[name]) if given.get(name) else None
    except ValueError:
        raise BadParameter(name, "a date such as 2026-03-31") from None


def _place(text: str) -> ListCursor | None:
    if found := _PLACE.fullmatch(text):
        return ListCursor(int(found[1]), storable(found[2]))
    if text:
        raise BadParameter("before", "as the link to the next page gave it")
    return None
