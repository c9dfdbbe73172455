"""A person's own password and API tokens."""

import secrets
from typing import Any, cast

from django.contrib.auth import authenticate, update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from dashboard.actions import people
from dashboard.actions.errors import ActionError, Conflict, Invalid
from dashboard.store.audit import Actor
from dashboard.store.models import User
from dashboard.trace.fields import storable

_DONE = {
    "password": "Your password is changed, and your other logins have ended.",
    "revoke": "The token is revoked.",
}
_FORMS_REMEMBERED = 20


def typed_password(request: HttpRequest) -> str:
    if request.POST.get("password1", "") != request.POST.get("password2", ""):
        raise Invalid("The two passwords differ.")
    return request.POST.get("password1", "")


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def show(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request, done=_DONE.get(request.GET.get("done", "")))
    user, change = cast(User, request.user), request.POST.get("change", "")
    try:
        match change:
            case "password":
                _change_password(request, user)
            case "token":
                # No redirect, since the token would have to be kept somewhere on the way.
                return _page(request, secret=_add_token_once(request, user))
            case "revoke":
                people.revoke_token(Actor.person(user), user.username, request.POST.get("token", ""))
            case _:
                raise Invalid("The form does not say what to change. Reload the page and try again.")
    except ActionError as error:
        return _page(request, error.status, error=error)
    return redirect(reverse("account", query={"done": change}))


def _change_password(request: HttpRequest, user: User) -> None:
    new, current = typed_password(request), storable(request.POST.get("current", ""))
    # Checked as a sign-in is, so that wrong guesses count towards the same lockout.
    proven = authenticate(request, username=user.username, password=current) if user.has_usable_password() else user
    if proven is None:
        raise Invalid("The current password is wrong.")
    people.change_password(proven, new)
    request.user = proven
    update_session_auth_hash(request, proven)


def _add_token_once(request: HttpRequest, user: User) -> str:
    """Reloading the page that shows a token posts its form again."""
    form_id, used = request.POST.get("form_id"), request.session.get("token_forms", [])
    if form_id and form_id in used:
        raise Conflict("That token was already created, and is not shown again. If you lost it, revoke it below.")
    secret = people.add_token(Actor.person(user), user.username)
    request.session["token_forms"] = [form_id, *used][:_FORMS_REMEMBERED]
    return secret


def _page(request: HttpRequest, status: int = 200, **context: Any) -> HttpResponse:
    tokens = cast(User, request.user).tokens.order_by("pk")
    context |= {"tokens": tokens, "form_id": secrets.token_urlsafe()}
    return render(request, "people/account.html", context, status=status)


urlpatterns = [path("account/", show, name="account")]
