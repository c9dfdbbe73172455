"""The forms in a row, and the thresholds."""

import re
from decimal import Decimal
from typing import Any

from django import forms

from dashboard.store.models import AttentionSettings
from dashboard.web.attention.groups import MAX_GROUP_SIZE
from dashboard.web.common.forms import ActionForm
from dashboard.web.steering.forms import DollarsField


class ItemsForm(ActionForm):
    """Names the items that the row showed, so one that joins its group later is left alone."""

    items = forms.CharField()

    def clean_items(self) -> list[int]:
        ids = self.cleaned_data["items"].split(",")
        if len(ids) > MAX_GROUP_SIZE or not all(re.fullmatch("[0-9]{1,18}", each) for each in ids):
            raise forms.ValidationError("That is not a list of items. Reload the page.")
        return list(map(int, ids))


class NoteForm(ItemsForm):
    note = forms.CharField(required=False)


class BudgetForm(ItemsForm):
    budget = DollarsField(error_messages={"required": "Write the new budget first."})


class ThresholdsForm(ActionForm):
    repeats = forms.IntegerField(label="Repeating: equal failures in a row", min_value=2, max_value=20)
    silent_minutes = forms.IntegerField(label="Silent: minutes without an event", min_value=1, max_value=10_080)
    spending_dollars = forms.DecimalField(
        label="Spending: dollars within an hour", min_value=Decimal("0.01"), max_value=1_000_000, decimal_places=2
    )
    budget_percent = forms.IntegerField(label="Spending: percent of the budget", min_value=1, max_value=100)
    undelivered_seconds = forms.IntegerField(
        label="Undelivered: seconds that a decision waits", min_value=1, max_value=86_400
    )
    guards_repeating = forms.BooleanField(label="Interrupt a thread that repeats itself", required=False)
    guards_unasked = forms.BooleanField(
        label="Interrupt a session in which a call ran unasked, though a deny rule covers it", required=False
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.visible_fields():
            field.field.show_hidden_initial = True

    @classmethod
    def showing(cls, settings: AttentionSettings) -> "ThresholdsForm":
        return cls(initial=vars(settings) | {"spending_dollars": Decimal(settings.spending_cents_per_hour) / 100})

    @property
    def changes(self) -> dict[str, Any]:
        """As fields of `AttentionSettings`. Only what this person changed, so a stale page undoes no other save."""
        values = {name: self.cleaned_data[name] for name in self.changed_data if name != "key"}
        if "spending_dollars" in values:
            values["spending_cents_per_hour"] = int(values.pop("spending_dollars") * 100)
        return values
