"""The inbox's filters, the requests that someone ticked, and the decision on all of them."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms

from dashboard.web.cards.forms import DecisionForm
from dashboard.web.common.filters import ParameterField, choice_field
from dashboard.web.common.scope import ScopedFilterForm

MAX_AT_ONCE = 200
FILTERS = {"session": "session_id", "agent": "agent", "tool": "tool"}
"""Each value of `group`, with the parameter that filters by the same thing."""


def _read_start(text: str) -> tuple[int, ...]:
    """The position of the page's first call. It is empty, and so before all others, on the first page."""
    if text and not re.fullmatch("-?[0-9]{1,19}-[0-9]{1,19}", text):
        raise ValueError("must be as the link to the next page gave it")
    return tuple(map(int, text.rsplit("-", 1))) if text else ()


class InboxFilterForm(ScopedFilterForm):
    session_id = ParameterField()
    agent = ParameterField()
    tool = ParameterField()
    approver = ParameterField()
    group = choice_field({grouping: grouping for grouping in FILTERS})
    start = ParameterField(_read_start)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        del self.fields["from"], self.fields["to"]


class TickedForm(forms.Form):
    request = forms.Field(
        widget=forms.MultipleHiddenInput,
        error_messages={"required": "No request was ticked. Tick some in the inbox first."},
    )

    def clean_request(self) -> list[str]:
        """Primary keys. One that is no longer stored passes, so that the others can still be decided."""
        ticked = sorted(set(self.cleaned_data["request"]))
        if len(ticked) > MAX_AT_ONCE:
            raise forms.ValidationError(
                f"{len(ticked)} requests were ticked; the limit is {MAX_AT_ONCE}. Go back and untick some."
            )
        if not all(re.fullmatch("[1-9][0-9]{0,17}", pk) for pk in ticked):
            raise forms.ValidationError("That is not a list of requests. Tick them in the inbox again.")
        return ticked


class BulkDecisionForm(TickedForm, DecisionForm):
    pass
