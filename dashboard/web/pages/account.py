"""A person's own password and API tokens."""

from typing import Any, cast

from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from dashboard.actions import people
from dashboard.actions.errors import ActionError, Invalid
from dashboard.store.audit import Actor
from dashboard.store.models import User

_DONE = {
    "password": "Your password is changed, and your other logins have ended.",
    "revoke": "The token is revoked.",
}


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
                changed = people.change_password(
                    user.username, request.POST.get("current", ""), typed_password(request)
                )
                request.user = changed
                update_session_auth_hash(request, changed)
            case "token":
                # No redirect, since the token would have to be kept somewhere on the way.
                return _page(request, secret=people.add_token(Actor.person(user), user.username))
            case "revoke":
                people.revoke_token(Actor.person(user), user.username, request.POST.get("token", ""))
            case _:
                raise Invalid("The form does not say what to change. Reload the page and try again.")
    except ActionError as error:
        return _page(request, error.status, error=error)
    return redirect(reverse("account", query={"done": change}))


def _page(request: HttpRequest, status: int = 200, **context: Any) -> HttpResponse:
    tokens = cast(User, request.user).tokens.order_by("pk")
    return render(request, "account/page.html", context | {"tokens": tokens}, status=status)


urlpatterns = [path("account/", show, name="account")]
