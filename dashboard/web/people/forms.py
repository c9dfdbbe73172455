"""The actions check names, roles and the strength of passwords, since commands need the same checks."""

from typing import Any

from django import forms
from django.contrib.auth.forms import SetPasswordMixin, UsernameField

from dashboard.store.models import Role
from dashboard.web.common.forms import ActionForm


class RoleForm(ActionForm):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.VIEWER)

    descriptions = {
        Role.VIEWER: "Reads sessions, requests, agents, rules and the audit.",
        Role.APPROVER: "Also answers tool calls, and starts, steers and imports sessions.",
        Role.ADMIN: "Also manages rules and people, and creates agents.",
    }


class NewPasswordForm(SetPasswordMixin, ActionForm):  # type: ignore[type-arg]  # Generic only in the stubs.
    password1, password2 = SetPasswordMixin.create_password_fields("New password", "New password again")
    password1.help_text, password2.help_text = "8 characters or more.", ""

    def clean(self) -> dict[str, Any]:
        self.validate_passwords()
        return super().clean()


class ChangePasswordForm(NewPasswordForm):
    # Not required: the demo's admin has none.
    current = forms.CharField(
        label="Current password",
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password", "required": True}),
    )


class FirstAdminForm(NewPasswordForm):
    username = UsernameField(max_length=150, widget=forms.TextInput({"autofocus": True}))
    password1, password2 = SetPasswordMixin.create_password_fields("Password", "Password again")
    password1.help_text, password2.help_text = "8 characters or more.", ""


class NewPersonForm(NewPasswordForm, RoleForm):
    username = UsernameField(max_length=150)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].widget.attrs["autocomplete"] = "off"  # The browser would offer the admin's own name.
