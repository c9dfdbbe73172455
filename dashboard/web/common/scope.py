"""The filters `environment_id` and `metadata`, which several pages share."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from dashboard.store.sessions.scope import Scope, read_pairs
from dashboard.web.common.filters import FilterForm


class ScopedFilterForm(FilterForm):
    """`metadata` may repeat, so give it a `QueryDict`, and encode `given` with `doseq=True`."""

    environment_id = forms.Field(required=False)
    metadata = forms.Field(required=False, widget=forms.MultipleHiddenInput)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        texts = query.getlist("metadata") if isinstance(query, MultiValueDict) else query.get("metadata", [])
        self.data = {**self.data, "metadata": [text for text in dict.fromkeys(texts) if text.strip()]}

    def clean_metadata(self) -> tuple[tuple[str, str], ...]:
        try:
            return read_pairs(self.cleaned_data["metadata"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error

    @property
    def scope(self) -> Scope:
        """Of a valid form."""
        return Scope((self.cleaned_data["environment_id"] or "").strip(), self.cleaned_data["metadata"])
