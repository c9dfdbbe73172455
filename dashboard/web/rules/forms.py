import hashlib
from datetime import UTC
from itertools import product
from typing import Any

from django import forms
from django.db.models.functions import Lower

from dashboard.actions import rules
from dashboard.actions.errors import Invalid
from dashboard.automation.authoring.trying import try_call
from dashboard.rules.judging import Judgement
from dashboard.store.models import ApiToken, Group, Policy, Rule, RuleAction, User
from dashboard.trace.fields import encode
from dashboard.trace.text.newlines import crlf_to_lf
from dashboard.web.common.forms import ActionForm

_TEXT_FIELDS = ("name", "action", "tool", "agent", "mcp_server", "environment", "session_id", "reason", "group")
_CODE = {"class": "glob", "autocapitalize": "none", "spellcheck": "false"}
_UNIT_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}
_CHECKBOXES: dict[str, Any] = {
    "required": False,
    "widget": forms.CheckboxSelectMultiple,
    "error_messages": {"invalid_choice": "Something that you ticked is already gone. Check the list again."},
}


def _glob_field(label: str, placeholder: str, required: bool = False, **attrs: str) -> forms.CharField:
    """Not stripped: a value of only spaces would become empty, which means any."""
    widget = forms.TextInput(_CODE | {"placeholder": placeholder} | attrs)
    return forms.CharField(label=label, required=required, strip=False, widget=widget)


class RuleForm(ActionForm):
    """Turns the fields into a draft. `Draft.checked` validates it, as it does for JSON and files."""

    name = forms.CharField(error_messages={"required": "Give the rule a name."})
    action = forms.ChoiceField(choices=RuleAction, initial=RuleAction.ASK, widget=forms.RadioSelect)
    reason = forms.CharField(
        label="Reason that the agent reads",
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "Say what to do instead"}),
    )
    group = forms.CharField(label="Who may approve", required=False, widget=forms.Select)
    approvals = forms.IntegerField(
        label="How many people must", required=False, initial=1, min_value=1, max_value=rules.MAX_APPROVALS
    )
    tool = _glob_field("Tool", "such as bash", required=True)
    agent = _glob_field("Agent", "any")
    mcp_server = _glob_field("MCP server", "any or none")
    environment = _glob_field("Only in environment", "any, or a name or id")
    session_id = _glob_field("Only in session", "any", list="source-session")
    until = forms.DateTimeField(
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
        error_messages={"invalid": "The end time needs a date and a time."},
    )
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)
    tested = forms.CharField(required=False)
    """The fingerprint of the rule whose test result the page showed."""

    draft: rules.Draft
    rule: Rule | None = None
    """Unsaved. Set once the fields are found valid."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        groups = Group.objects.order_by(Lower("name")).values_list("name", flat=True)
        # A group that is gone stays chosen, so that saving is refused and does not open the rule to everyone.
        self.groups = list(dict.fromkeys(filter(None, [*groups, self["group"].value()])))
        self.fields["group"].widget.choices = [("", "Any approver"), *((name, name) for name in self.groups)]
        field = forms.TextInput(_CODE | {"placeholder": "field", "aria-label": "Field"})
        glob = forms.Textarea(_CODE | {"placeholder": "glob", "aria-label": "Glob", "rows": "1"})
        key = forms.TextInput(_CODE | {"placeholder": "key", "aria-label": "Metadata key"})
        value = forms.Textarea(_CODE | {"placeholder": "glob", "aria-label": "Metadata value", "rows": "1"})
        self.condition_rows = self._add_rows(rules.MAX_FIELDS, strip=False, field=field, glob=glob)
        self.metadata_rows = self._add_rows(rules.MAX_METADATA_KEYS, strip=True, metadata_key=key, metadata_glob=value)

    def _add_rows(self, count: int, *, strip: bool, **columns: forms.Widget) -> list[list[forms.BoundField]]:
        """Every row is always there, so that a reload can restore all of them. CSS hides the spare ones."""
        for row, (name, widget) in product(range(count), columns.items()):
            self.fields[f"{name}_{row}"] = forms.CharField(required=False, strip=strip, widget=widget)
        return [[self[f"{name}_{row}"] for name in columns] for row in range(count)]

    @staticmethod
    def initial_from(rule: Rule | rules.Draft) -> dict[str, Any]:
        initial = {name: getattr(rule, name) for name in _TEXT_FIELDS}
        for row, (field, glob) in enumerate(rule.input.items()):
            initial |= {f"field_{row}": field, f"glob_{row}": glob}
        for row, (key, glob) in enumerate(rule.metadata.items()):
            initial |= {f"metadata_key_{row}": key, f"metadata_glob_{row}": glob}
        return initial | {"until": rule.expires_at, "approvals": rule.approvals}

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(encode(self.rule and rules.terms(self.rule)).encode()).hexdigest()

    @property
    def was_tested(self) -> bool:
        return self.data.get("tested") == self.fingerprint

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if self.errors:
            return data
        conditions, metadata = self._globs(self.condition_rows, "field"), self._globs(self.metadata_rows, "key")
        texts = {name: data[name] for name in _TEXT_FIELDS}
        if data["action"] != RuleAction.DENY:
            texts["reason"] = ""
        if data["action"] != RuleAction.ASK:
            texts["group"], data["approvals"] = "", 1
        until = data["until"] and data["until"].astimezone(UTC)
        self.draft = rules.Draft(
            **texts, input=conditions, metadata=metadata, expires_at=until, approvals=data["approvals"] or 1
        )
        try:
            self.rule = self.draft.checked()
        except Invalid as error:
            raise forms.ValidationError(str(error)) from error
        return data

    def _globs(self, rows: list[list[forms.BoundField]], noun: str) -> dict[str, str]:
        typed = [(self.cleaned_data[name.name], self.cleaned_data[glob.name]) for name, glob in rows]
        filled = [row for row in typed if any(row)]
        if len(dict(filled)) < len(filled):
            raise forms.ValidationError(f"A {noun} can have only one glob. For either of two, make two rules.")
        return dict(filled)


class TryForm(forms.Form):
    command = forms.CharField(
        max_length=4_000,  # It travels in the address.
        widget=forms.Textarea(_CODE | {"rows": "1", "placeholder": "cd /app && git status", "aria-label": "Command"}),
    )
    agent = forms.CharField(
        required=False, widget=forms.TextInput(_CODE | {"placeholder": "agent (optional)", "aria-label": "Agent"})
    )

    def judgement(self) -> Judgement | None:
        if not self.is_valid():
            return None
        return try_call("bash", {"command": crlf_to_lf(self.cleaned_data["command"])}, self.cleaned_data["agent"])


class VersionForm(ActionForm):
    """For a button on a rule. `version` is the one that the page showed."""

    version = forms.IntegerField()


class DeadlineForm(ActionForm):
    amount = forms.IntegerField(
        label="Deny after",
        required=False,
        min_value=1,
        help_text="Empty for no deadline; 30 days at most. A change restarts the clock of every waiting request.",
    )
    unit = forms.ChoiceField(
        choices={unit: unit for unit in _UNIT_SECONDS}, required=False, widget=forms.Select({"aria-label": "Unit"})
    )
    reason = forms.CharField(
        label="Reason that the agent reads",
        required=False,
        widget=forms.TextInput(
            {"placeholder": "Nobody answered within … seconds, so this call was not run. It was not judged unsafe."}
        ),
    )

    @staticmethod
    def initial_from(policy: Policy) -> dict[str, Any]:
        initial = {"unit": "minutes", "reason": policy.deadline_reason}
        if not (seconds := policy.deadline_seconds):
            return initial
        unit = [unit for unit, length in _UNIT_SECONDS.items() if seconds % length == 0][-1]
        return initial | {"amount": seconds // _UNIT_SECONDS[unit], "unit": unit}

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if data.get("amount") and not data.get("unit"):
            raise forms.ValidationError("Choose seconds, minutes or hours.")
        return data

    @property
    def seconds(self) -> int | None:
        return self.cleaned_data["amount"] and self.cleaned_data["amount"] * _UNIT_SECONDS[self.cleaned_data["unit"]]


class ReviewForm(VersionForm):
    turn_off = forms.ModelMultipleChoiceField(
        Rule.objects.filter(is_suspended=True, is_on=True).order_by("pk"), **_CHECKBOXES
    )
    revoke = forms.ModelMultipleChoiceField(
        ApiToken.objects.filter(is_suspended=True).select_related("owner").order_by("owner__username", "pk"),
        **_CHECKBOXES,
    )
    disable = forms.ModelMultipleChoiceField(
        User.objects.filter(is_active=True).order_by(Lower("username")), **_CHECKBOXES
    )
