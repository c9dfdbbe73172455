"""The base of the forms that read a page's query string."""

from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import parse_qs, urlencode

from django import forms
from django.utils.datastructures import MultiValueDict


class FilterForm(forms.Form):
    """Has the days `from` and `to`. Each error message continues the name of its parameter: see `problem`."""

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(dict(query.items()), label_suffix="")
        # These cannot be declared on the class, because `from` is a keyword.
        self.fields |= {"from": _day_field("From (UTC)"), "to": _day_field("To (UTC)")}

    @classmethod
    def at(cls, address: str) -> Self:
        return cls(MultiValueDict(parse_qs(address)))

    @property
    def address(self) -> str:
        """The query string of `given`."""
        return urlencode(self.given, doseq=True)

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that are not blank, for links that repeat them."""
        values = {name: self.data.get(name, "") for name in self.fields}
        return {name: value for name, value in values.items() if "".join(value).strip()}

    @property
    def problem(self) -> str:
        return " ".join(f"“{name}” {errors[0]}." for name, errors in self.errors.items())

    def clean(self) -> None:
        first, last = self.cleaned_data.get("from"), self.cleaned_data.get("to")
        if first and last and first > last:
            self.add_error("from", "must be no later than “to”")


def choice_field(choices: Mapping[str, str], label: str | None = None) -> forms.ChoiceField:
    return forms.ChoiceField(
        choices={"": "Any", **choices},
        label=label,
        required=False,
        error_messages={"invalid_choice": f"must be one of {', '.join(choices)}"},
    )


def number_field(max_value: int) -> forms.IntegerField:
    messages = dict.fromkeys(("invalid", "min_value", "max_value"), f"must be a whole number from 1 to {max_value:,}")
    return forms.IntegerField(min_value=1, max_value=max_value, required=False, error_messages=messages)


def _day_field(label: str) -> forms.DateField:
    return forms.DateField(
        input_formats=["%Y-%m-%d", "%Y%m%d"],
        label=label,
        required=False,
        widget=forms.DateInput({"type": "date"}),
        error_messages={"invalid": "must be a date such as 2026-03-31"},
    )
