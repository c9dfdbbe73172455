"""The forms in a card's footer. `actions.decisions` records what they hold, and `outcomes` words it for the card."""

from dataclasses import asdict

from django import forms
from django.core import signing

from dashboard.actions.decisions import MAX_REASON_LENGTH
from dashboard.actions.rules import Draft
from dashboard.web.common.forms import ActionForm, IdempotentActionForm

_NOT_SHOWN = "These are not the rules that were shown. Open More again."


class ReasonForm(IdempotentActionForm):
    reason = forms.CharField(
        required=False,
        max_length=MAX_REASON_LENGTH,
        error_messages={"max_length": f"The reason has %(show_value)d characters; the limit is {MAX_REASON_LENGTH:,}."},
    )


class DecisionForm(ReasonForm):
    """Approves or denies a call."""

    result = forms.ChoiceField(
        choices={"allow": "Approve", "deny": "Deny"},
        error_messages=dict.fromkeys(["required", "invalid_choice"], "Choose to approve or to deny."),
    )


class HoldForm(IdempotentActionForm):
    note = forms.CharField(required=False)  # The action says what is wrong with it.


class ReleaseForm(ActionForm):
    holder = forms.CharField(required=False)


class AllowForm(ActionForm):
    """Approves a call and saves rules. It carries them signed, so that what is saved is what was shown."""

    shown = forms.CharField(error_messages={"required": _NOT_SHOWN})

    @staticmethod
    def sign(drafts: list[Draft]) -> str:
        return signing.dumps([asdict(draft) for draft in drafts], salt=__name__)

    def clean_shown(self) -> list[Draft]:
        try:
            return [Draft(**fields) for fields in signing.loads(self.cleaned_data["shown"], salt=__name__)]
        except signing.BadSignature:
            raise forms.ValidationError(_NOT_SHOWN) from None


class ProposalForm(IdempotentActionForm):
    """`seen` is the digest of the proposed result that the card showed, if any."""

    seen = forms.CharField(required=False)


class ResultForm(ProposalForm):
    """Gives a custom tool's call its result."""

    result = forms.ChoiceField(
        choices={"ok": "Send result", "error": "Send as error"},
        error_messages=dict.fromkeys(["required", "invalid_choice"], "Choose to send a result or an error."),
    )
    text = forms.CharField(
        strip=False, error_messages={"required": "The result is empty. Type what the tool should return."}
    )
