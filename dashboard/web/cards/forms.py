"""The forms in a card's footer. `actions.decisions` records what they hold, and `outcomes` words it for the card."""

from django import forms

from dashboard.actions.decisions import MAX_REASON_LENGTH
from dashboard.web.common.forms import IdempotentActionForm


class DecisionForm(IdempotentActionForm):
    """Approves or denies a call."""

    result = forms.ChoiceField(
        choices={"allow": "Approve", "deny": "Deny"},
        error_messages=dict.fromkeys(["required", "invalid_choice"], "Choose to approve or to deny."),
    )
    reason = forms.CharField(
        required=False,
        max_length=MAX_REASON_LENGTH,
        error_messages={"max_length": f"The reason has %(show_value)d characters; the limit is {MAX_REASON_LENGTH:,}."},
    )


class ResultForm(IdempotentActionForm):
    """Gives a custom tool's call its result."""

    result = forms.ChoiceField(
        choices={"ok": "Send result", "error": "Send as error"},
        error_messages=dict.fromkeys(["required", "invalid_choice"], "Choose to send a result or an error."),
    )
    text = forms.CharField(
        strip=False, error_messages={"required": "The result is empty. Type what the tool should return."}
    )
