"""The base of the forms that read a page's query string."""

from collections.abc import Callable, Mapping
from datetime import tzinfo
from functools import cached_property
from typing import Any, Self
from urllib.parse import parse_qs, urlencode

from django import forms
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from dashboard.store.days import Days, read_zone

# The words that the JSON API takes.
_ON = ("1", "on", "t", "true", "y", "yes")
_OFF = ("", "0", "off", "f", "false", "n", "no")


class ParameterField(forms.Field):
    """Optional, and takes any text, where a CharField would refuse NUL. `parse` gets an absent one as empty text."""

    def __init__(self, parse: Callable[[str], Any] = str, **options: Any) -> None:
        super().__init__(required=False, **options)
        self._parse = parse

    def to_python(self, value: Any) -> Any:
        try:
            return self._parse(value or "")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error


class FilterForm(forms.Form):
    """Has the days `from` and `to`, in the zone `tz`. Each error message continues the name of its parameter."""

    tz = ParameterField(lambda name: name and read_zone(name), widget=forms.HiddenInput)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(dict(query.items()), label_suffix="")
        # These cannot be declared on the class, because `from` is a keyword.
        self.fields |= {"from": _day_field("From"), "to": _day_field("To")}

    @classmethod
    def at(cls, address: str) -> Self:
        """For the query string that a socket names. Raises ValueError if it is not valid."""
        form = cls(MultiValueDict(parse_qs(address)))
        if not form.is_valid():
            raise ValueError(form.problem)
        return form

    @property
    def address(self) -> str:
        """The query string of `given`."""
        return urlencode(self.given, doseq=True)

    def address_with(self, **changes: object) -> str:
        """With some parameters changed. An empty one is left out."""
        return urlencode({name: value for name, value in (self.given | changes).items() if value}, doseq=True)

    @cached_property
    def given(self) -> dict[str, Any]:
        """The parameters that are not blank, for links that repeat them. Days always come with their zone."""
        values = {name: self.data.get(name, "") for name in self.fields if name != "tz"}
        if values.get("from") or values.get("to"):
            values["tz"] = self.data.get("tz") or str(self.zone)
        return {name: value for name, value in values.items() if "".join(value).strip()}

    @property
    def zone(self) -> tzinfo:
        """The address's, or else the reader's: see `in_readers_zone`."""
        self.is_valid()
        return self.cleaned_data.get("tz") or timezone.get_current_timezone()

    @property
    def days_chosen(self) -> Days:
        """Of a valid form."""
        return Days(self.cleaned_data["from"], self.cleaned_data["to"], self.zone)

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


def is_on(text: str | None) -> bool:
    return (text or "").lower() in _ON


class _Checkbox(forms.CheckboxInput):
    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        """Django's own reads any text but "false" as ticked, even "0"."""
        return data.get(name)


def checkbox_field() -> ParameterField:
    def parse(text: str) -> bool:
        if text.lower() not in _ON + _OFF:
            raise ValueError("must be 1 or 0")
        return is_on(text)

    return ParameterField(parse, widget=_Checkbox({"value": "1"}, check_test=is_on))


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
