"""The requests that someone ticked in the inbox, and the decision on all of them."""

import re

from django import forms

from dashboard.web.cards.forms import DecisionForm

MAX_AT_ONCE = 50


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
