"""The filters of the list of sessions."""

import re
from collections.abc import Mapping
from typing import Any

from dashboard.store.search.query import MAX_QUERY_LENGTH, Query
from dashboard.store.sessions.listing import ListCursor, Selection, Sort, read_states
from dashboard.trace.status import STATE_GROUPS, State
from dashboard.web.common.filters import ParameterField, choice_field
from dashboard.web.common.scope import ScopedFilterForm

_HAS_ERRORS = {"1": True, "yes": True, "true": True, "0": False, "no": False, "false": False}
# The number is limited to timestamps that a datetime can hold.
_CURSOR = re.compile("(-?[0-9]{1,16}|(?:[01]?[0-9]|2[0-4])[0-9]{16})-(.*)", re.DOTALL)


def _read_cursor(text: str) -> ListCursor | None:
    found = _CURSOR.fullmatch(text)
    if text and not found:
        raise ValueError("must be as the link to the next page gave it")
    return ListCursor(int(found[1]), found[2]) if found else None


class SessionFilterForm(ScopedFilterForm):
    q = ParameterField()
    agent = ParameterField()
    state = ParameterField(read_states)
    sort = choice_field({sort: sort for sort in Sort})
    before = ParameterField(_read_cursor)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        # Cut, so that links stay short. The extra character lets the search see that the query was too long.
        cut = {name: value[: MAX_QUERY_LENGTH + 1] for name, value in query.items() if value.strip()}
        self.data = cut | {"metadata": self.data["metadata"]}
        self.fields["errors"] = choice_field({word: word for word in _HAS_ERRORS})  # `Form.errors` is taken.

    def state_options(self) -> dict[str, str]:
        """The plain states, and the finer choice that the address makes, if any."""
        options = {",".join(states): name for name, states in STATE_GROUPS.items()}
        if "state" not in self.errors and (states := self.cleaned_data["state"]):
            options.setdefault(self.data["state"], "Only " + ", ".join(State(each).words.lower() for each in states))
        return options

    def selection(self) -> Selection:
        """Of a valid form."""
        data = self.cleaned_data
        return Selection(
            query=Query(data["q"]),
            states=data["state"],
            agent=data["agent"],
            days=self.days_chosen,
            has_errors=_HAS_ERRORS.get(data["errors"]),
            sort=Sort(data["sort"] or Sort.ACTIVITY),
            before=data["before"],
            scope=self.scope,
        )


def format_cursor(cursor: ListCursor) -> str:
    """As the parameter `before` takes it."""
    return f"{cursor.value}-{cursor.session_id}"
