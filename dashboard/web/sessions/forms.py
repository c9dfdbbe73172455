"""The filters of the list of sessions."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms

from dashboard.store.search.query import MAX_QUERY_LENGTH, Query
from dashboard.store.sessions.listing import ListCursor, Selection, Sort, read_states
from dashboard.trace.status import STATE_GROUPS, State
from dashboard.web.common.filters import choice_field
from dashboard.web.common.scope import ScopedFilterForm

_HAS_ERRORS = {"1": True, "yes": True, "true": True, "0": False, "no": False, "false": False}
# The number is limited to timestamps that a datetime can hold.
_CURSOR = re.compile("(-?[0-9]{1,16}|(?:[01]?[0-9]|2[0-4])[0-9]{16})-(.*)", re.DOTALL)


class SessionFilterForm(ScopedFilterForm):
    # Not CharFields, which refuse NUL: any text can be searched for.
    q = forms.Field(required=False)
    agent = forms.Field(required=False)
    state = forms.Field(required=False)
    sort = choice_field({sort: sort for sort in Sort})
    before = forms.Field(required=False)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        # Cut, so that links stay short. The extra character lets the search see that the query was too long.
        cut = {name: value[: MAX_QUERY_LENGTH + 1] for name, value in query.items() if value.strip()}
        self.data = cut | {"metadata": self.data["metadata"]}
        self.fields["errors"] = choice_field({word: word for word in _HAS_ERRORS})  # `Form.errors` is taken.

    def clean_state(self) -> tuple[str, ...]:
        try:
            return read_states(self.cleaned_data["state"] or "")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error

    def state_options(self) -> dict[str, str]:
        """The plain states, and the finer choice that the address makes, if any."""
        options = {",".join(states): name for name, states in STATE_GROUPS.items()}
        if "state" not in self.errors and (states := self.cleaned_data["state"]):
            options.setdefault(self.data["state"], "Only " + ", ".join(State(each).words.lower() for each in states))
        return options

    def clean_before(self) -> ListCursor | None:
        if not (text := self.cleaned_data["before"]):
            return None
        if not (found := _CURSOR.fullmatch(text)):
            raise forms.ValidationError("must be as the link to the next page gave it")
        return ListCursor(int(found[1]), found[2])

    def selection(self) -> Selection:
        """Raises ValueError if the form is not valid."""
        if not self.is_valid():
            raise ValueError(self.problem)
        data = self.cleaned_data
        return Selection(
            query=Query(data["q"] or ""),
            states=data["state"],
            agent=data["agent"] or "",
            days=self.days_chosen,
            has_errors=_HAS_ERRORS.get(data["errors"]),
            sort=Sort(data["sort"] or Sort.ACTIVITY),
            before=data["before"],
            scope=self.scope,
        )


def format_cursor(cursor: ListCursor) -> str:
    """As the parameter `before` takes it."""
    return f"{cursor.value}-{cursor.session_id}"
