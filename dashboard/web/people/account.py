"""A person's own password and API tokens."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.auth import authenticate, update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions.access import people
from dashboard.actions.errors import Invalid
from dashboard.trace.fields import Json
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.people.forms import ChangePasswordForm, TokenForm

MAX_SHOWN_TOKEN_AGE = timedelta(minutes=1)
"""Long enough for a double click or a reload, and too short for someone who finds the browser open later."""


@require_safe
def show(request: PageRequest) -> HttpResponse:
    return _page(request)


@sensitive_post_parameters()
@require_POST
def change_password(request: PageRequest) -> HttpResponse:
    user, form = request.user, ChangePasswordForm(request.POST)

    def change(data: Json) -> None:
        # Checked as a sign-in is, so that wrong guesses count towards the same lockout.
        credentials = {"username": user.username, "password": data["current"]}
        proven = authenticate(request, **credentials) if user.has_usable_password() else user
        if proven is None:
            raise Invalid("The current password is wrong.")
        people.change_password(proven, data["password1"])
        request.user = proven
        update_session_auth_hash(request, proven)

    if not form.submit(request, change, "Your password is changed, and your other logins have ended."):
        return _page(request, form.status, password_form=form)
    return redirect("account")


@require_POST
def create_token(request: PageRequest) -> HttpResponse:
    """The token is made from a salt, which we store, and the form's key, which only the browser has.

    So a repeat can show the same token, though it is stored nowhere. For that reason there is no redirect either.
    """
    user, form = request.user, TokenForm(request.user.role, request.POST)

    def entropy(salt: str) -> bytes:
        return hashlib.sha512(f"{salt} {form.data.get('key')}".encode()).digest()

    def create(data: Json) -> str:
        salt = secrets.token_hex()
        people.add_token(request.actor, user.username, entropy(salt), role=data["role"], days=data["days"])
        return salt

    if not form.submit(request, create):
        return _page(request, form.status, token_form=form)
    secret = people.token_from(entropy(form.outcome))
    recent = user.tokens.filter(created_at__gt=timezone.now() - MAX_SHOWN_TOKEN_AGE)
    if any(secret.startswith(token.prefix) for token in recent):
        return _page(request, secret=secret)
    messages.warning(request, "That token was already created, and is not shown again. Revoke it if you lost it.")
    return redirect("account")


@require_POST
def revoke_token(request: PageRequest, prefix: str) -> HttpResponse:
    actor, form = request.actor, ActionForm(request.POST)
    if not form.submit(request, lambda _: people.revoke_token(actor, actor.name, prefix), "The token is revoked."):
        return _page(request, form.status, revoke_form=form)
    return redirect("account")


def _page(request: PageRequest, status: int = 200, **context: Any) -> HttpResponse:
    context = {
        "tokens": request.user.tokens.order_by("pk"),
        "token_form": TokenForm(request.user.role),
        "password_form": ChangePasswordForm(),
        **context,
    }
    return render(request, "people/account.html", context, status=status)
