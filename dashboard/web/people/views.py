"""Where admins add people, and change what each may do."""

from typing import Any

from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from dashboard.actions import people
from dashboard.actions.errors import ActionError, Invalid
from dashboard.store.audit import Actor
from dashboard.store.models import Role, User
from dashboard.web.common import roles
from dashboard.web.people.account import typed_password

_ROLES = {
    Role.VIEWER: "Reads sessions, requests, agents, rules and the audit.",
    Role.APPROVER: "Also answers tool calls, and starts, steers and imports sessions.",
    Role.ADMIN: "Also manages rules and people, and creates agents.",
}
_DONE = {
    "add": "The person is added. Give them their password; they can change it.",
    "role": "The role is saved.",
    "disable": "Disabled. Their logins have ended, and their tokens do not work.",
    "enable": "Enabled. They can sign in, and their tokens work again.",
    "password": "The password is set, and their logins have ended.",
    "revoke": "The token is revoked.",
    "remove": "The person is removed. What they did stays in the audit.",
}


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def show_all(request: HttpRequest) -> HttpResponse:
    actor = _admin(request)
    everyone = User.objects.annotate(token_count=Count("tokens")).order_by(Lower("username"))
    name, role = request.POST.get("username", "").strip(), request.POST.get("role", Role.VIEWER)
    context = {"people": everyone, "username": name, "chosen_role": role}
    if request.method != "POST":
        return _page(request, "people/list.html", context)
    try:
        people.add_user(actor, name, role, typed_password(request))
    except ActionError as error:
        return _page(request, "people/list.html", context, error)
    return redirect(reverse("people", query={"done": "add"}))


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def show_person(request: HttpRequest, key: int) -> HttpResponse:
    actor, person = _admin(request), get_object_or_404(User, pk=key)
    context = {"person": person, "tokens": person.tokens.order_by("pk"), "chosen_role": person.role}
    if request.method != "POST":
        return _page(request, "people/person.html", context)
    change = request.POST.get("change", "")
    try:
        _apply(request, actor, person.username, change)
    except ActionError as error:
        return _page(request, "people/person.html", context, error)
    if not User.objects.filter(username=actor.name, role=Role.ADMIN, is_active=True).exists():
        return redirect("inbox")  # They have just given up these pages.
    page = reverse("people") if change == "remove" else request.path
    return redirect(f"{page}?done={change}")


def _apply(request: HttpRequest, actor: Actor, name: str, change: str) -> None:
    match change:
        case "role":
            people.change_role(actor, name, request.POST.get("role", ""))
        case "disable":
            people.disable(actor, name)
        case "enable":
            people.enable(actor, name)
        case "password":
            people.set_password(actor, name, typed_password(request))
        case "revoke":
            people.revoke_token(actor, name, request.POST.get("token", ""))
        case "remove":
            people.remove(actor, name)
        case _:
            raise Invalid("The form does not say what to change. Reload the page and try again.")


def _admin(request: HttpRequest) -> Actor:
    return roles.admin(request, "Only admins can manage people.")


def _page(
    request: HttpRequest, template: str, context: dict[str, Any], error: ActionError | None = None
) -> HttpResponse:
    shared = {"roles": _ROLES, "error": error, "done": _DONE.get(request.GET.get("done", ""))}
    return render(request, template, context | shared, status=error.status if error else 200)


urlpatterns = [path("people/", show_all, name="people"), path("people/<int:key>/", show_person, name="person")]
