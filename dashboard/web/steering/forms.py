"""The forms that start and steer a session. Limits are checked by the actions, which the JSON routes share."""

import re
from dataclasses import replace
from typing import Any

from django import forms

from dashboard.actions.remote import starting
from dashboard.trace.fields import label
from dashboard.upstream.networks import Network
from dashboard.web.common.forms import IdempotentActionForm
from dashboard.web.text.escaping import spell_out

# A comma must group thousands: "1,50" is $1.50 to half of the world, and must not become $150.
_DOLLARS = re.compile(r"\$? ?(?=\.?\d)(\d{0,12}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.(\d{0,2}))?", re.ASCII)
_NETWORKS = {
    "": ("Only the hosts below", Network()),
    "packages": (
        "Also package registries and MCP servers",
        Network(allow_package_managers=True, allow_mcp_servers=True),
    ),
    "unrestricted": ("Unrestricted", Network("unrestricted")),
    "self_hosted": ("Self-hosted: whatever your workers reach", Network("self_hosted")),
}


class DollarsField(forms.Field):
    """Cleans to whole cents."""

    widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off"})

    def to_python(self, value: str | None) -> int | None:
        if not (typed := (value or "").strip()):
            return None
        if not (found := _DOLLARS.fullmatch(typed)):
            raise forms.ValidationError("Write the budget in dollars and whole cents, such as 5 or 12.50.")
        return int(found[1].replace(",", "") + (found[2] or "").ljust(2, "0"))


class MessageForm(IdempotentActionForm):
    text = forms.CharField(
        required=False,
        strip=False,
        widget=forms.Textarea(
            {
                "id": "composer-text",
                "rows": 1,
                "placeholder": "Write a follow-up",
                "aria-label": "Follow-up message",
                "aria-describedby": "steering-hint",
            }
        ),
    )


class BudgetForm(IdempotentActionForm):
    budget = DollarsField(label="Budget in dollars")


class EnvironmentForm(IdempotentActionForm):
    environment_name = forms.CharField(
        label="Name",
        required=False,
        widget=forms.TextInput({"placeholder": starting.DEFAULT_ENVIRONMENT, "autocomplete": "off"}),
    )
    network = forms.ChoiceField(
        label="Network access", required=False, choices=[(value, words) for value, (words, _) in _NETWORKS.items()]
    )
    hosts = forms.CharField(
        label="Allowed hosts (optional)",
        required=False,
        help_text="Such as github.com or *.python.org. Web search and web fetch are limited to these too.",
        widget=forms.TextInput(
            {"placeholder": "None", "autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"}
        ),
    )

    def is_filled_in(self) -> bool:
        return any(field.value() for field in self.visible_fields())

    def chosen_network(self) -> Network:
        hosts = self.cleaned_data["hosts"].replace(",", " ").split()
        return replace(_NETWORKS[self.cleaned_data["network"]][1], allowed_hosts=hosts)


class SessionForm(IdempotentActionForm):
    # Not choice fields: a repeated submission must get its answer even while the API cannot list the choices.
    agent = forms.CharField(widget=forms.Select)
    environment = forms.CharField(widget=forms.Select, help_text="The sandbox in which the tools run.")
    rerun_of = forms.CharField(required=False, widget=forms.HiddenInput)
    title = forms.CharField(
        label="Title (optional)",
        required=False,
        max_length=starting.MAX_TITLE_LENGTH,
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    message = forms.CharField(
        label="First message",
        strip=False,
        widget=forms.Textarea({"rows": 6, "placeholder": "What should the agent do?"}),
    )
    budget = DollarsField(
        label="Budget in dollars (optional)",
        required=False,
        help_text="The session pauses once it has cost this much. A budget can be raised later, but not added.",
    )

    def clean(self) -> dict[str, Any]:
        if EnvironmentForm(self.data).is_filled_in():  # The session would run in another than the one described.
            raise forms.ValidationError("Press Create environment first, or clear its fields.")
        return super().clean()

    def offer(self, field: str, names: dict[str, str], *, must_choose: bool) -> None:
        """Fills a select from names by id. The present choice stays, even if it could not be listed."""
        choices = {each: f"{spell_out(name)} · {each}" for each, name in names.items()}  # Names are not unique.
        if chosen := label(self[field].value()):
            choices.setdefault(chosen, chosen)
        prompt = {} if len(choices) == 1 and not must_choose else {"": f"Choose an {field}"}
        self.fields[field].widget.choices = list((prompt | choices).items())

    def disable_budget(self, reason: str) -> None:
        self["budget"].help_text = reason
        self.fields["budget"].widget.attrs["disabled"] = True
