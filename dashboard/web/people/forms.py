"""The actions check names, roles and the strength of passwords, since commands need the same checks."""

from typing import Any

from django import forms
from django.contrib.auth.forms import SetPasswordMixin, UsernameField

from dashboard.store.models import Role
from dashboard.store.models.people import rank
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
    """With no password, the person is invited to choose one."""

    username = UsernameField(max_length=150)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].widget.attrs["autocomplete"] = "off"  # The browser would offer the admin's own name.
        is_typed = bool(self.data.get("password1") or self.data.get("password2"))
        self.fields["password1"].required = self.fields["password2"].required = is_typed
        self.use_required_attribute = False


class TokenForm(ActionForm):
    days = forms.TypedChoiceField(
        label="Expires",
        required=False,
        choices=[("", "Never"), *((days, f"In {days} days") for days in (7, 30, 90, 365))],
        coerce=int,
        empty_value=None,
    )

    def __init__(self, own_role: str, *args: Any) -> None:
        super().__init__(*args)
        allowed = [(role.value, f"At most {role}") for role in reversed(Role) if rank(role) < rank(own_role)]
        self.fields["role"] = forms.ChoiceField(required=False, choices=[("", "Same as yours"), *allowed])
