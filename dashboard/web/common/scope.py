"""The filters `environment_id` and `metadata`, which several pages share."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django import forms
from django.utils.datastructures import MultiValueDict

from dashboard.store.sessions.scope import Scope, common_pairs, environment_names, environments_in_use, read_pairs
from dashboard.web.common.filters import FilterForm, ParameterField

SCOPE_FILTERS = ("environment_id", "metadata")


class ScopeChoices(NamedTuple):
    environments: list[tuple[str, str]]
    """Ids and names. Empty if there is nothing to choose between."""
    pairs: list[str]
    inputs: list[str]
    """The text of each metadata field to show."""


class ScopedFilterForm(FilterForm):
    """`metadata` may repeat, so `given` holds it as a list."""

    environment_id = ParameterField(str.strip)
    metadata = ParameterField(read_pairs, widget=forms.MultipleHiddenInput)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        texts = query.getlist("metadata") if isinstance(query, MultiValueDict) else query.get("metadata", [])
        self.data = {**self.data, "metadata": [text for text in dict.fromkeys(texts) if text.strip()]}

    @property
    def scope_address(self) -> str:
        """The part of the query string that links to other pages keep."""
        return urlencode({name: value for name, value in self.given.items() if name in SCOPE_FILTERS}, doseq=True)

    def scope_choices(self) -> ScopeChoices:
        chosen, in_use, pairs = self.given.get("environment_id", ""), environments_in_use(), common_pairs()
        environments = environment_names({chosen, *in_use}) if chosen or len(in_use) > 1 else {}
        return ScopeChoices(list(environments.items()), pairs, self.data["metadata"] + ([""] if pairs else []))

    @property
    def scope(self) -> Scope:
        """Of a valid form."""
        return Scope(self.cleaned_data["environment_id"], self.cleaned_data["metadata"])
