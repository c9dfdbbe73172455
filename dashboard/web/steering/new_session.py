"""The form that starts a session."""

from dataclasses import replace
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from dashboard.actions import agents, starting, writes
from dashboard.actions.errors import ActionError, Invalid
from dashboard.store.audit import Actor
from dashboard.trace.fields import label, storable
from dashboard.trace.steering import why_no_starting_budget
from dashboard.upstream.errors import ApiError
from dashboard.upstream.networks import Network
from dashboard.web.common import roles
from dashboard.web.steering import typed
from dashboard.web.steering.composer import back_to_session

_ENVIRONMENT_FIELDS = ("environment_name", "network", "hosts")
_FIELDS = ("agent", "environment", "title", "message", "budget", *_ENVIRONMENT_FIELDS)
_NETWORKS = {
    "limited": ("Only the hosts below", Network()),
    "packages": (
        "Also package registries and MCP servers",
        Network(allow_package_managers=True, allow_mcp_servers=True),
    ),
    "unrestricted": ("Unrestricted", Network("unrestricted")),
}


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    actor = roles.approver(request, "Your role can read sessions, but not start them.")
    if request.method != "POST":
        return _form(request, {"agent": request.GET.get("agent", "")})

    key = request.POST.get("key", "")
    given = {name: typed.lines_of(request.POST.get(name, "")) for name in _FIELDS}
    try:
        if "create_environment" not in request.POST:
            return redirect("session", _start(actor, given, key))
        if not roles.is_admin(request):
            raise PermissionDenied("Only admins can create an environment.")
        created = _create_environment(actor, given, key)
        return _form(request, given | dict.fromkeys(_ENVIRONMENT_FIELDS, "") | {"environment": created})
    except starting.StartedWithoutMessage as failure:
        return back_to_session(request, failure.session_id, failure, given["message"])
    except ActionError as refusal:
        return _form(request, given, refusal)


def _start(actor: Actor, given: dict[str, str], key: str) -> str:
    if _has_draft_environment(given):  # The session would run in another one than the person has just described.
        raise Invalid("Press Create environment first, or clear its fields.")
    return starting.start_session(
        actor,
        given["agent"],
        given["environment"],
        title=given["title"],
        message=given["message"],
        budget_cents=typed.cents_of(given["budget"]) if given["budget"].strip() else None,
        key=key,
    )


def _has_draft_environment(given: dict[str, str]) -> bool:
    return bool(
        given.get("environment_name") or given.get("hosts") or given.get("network") not in (None, "", "limited")
    )


def _create_environment(actor: Actor, given: dict[str, str], key: str) -> str:
    if (chosen := given["network"] or "limited") not in _NETWORKS:
        raise Invalid("Choose what the environment may reach.")
    network = replace(_NETWORKS[chosen][1], allowed_hosts=given["hosts"].replace(",", " ").split())
    return starting.create_environment(
        actor, given["environment_name"] or starting.DEFAULT_ENVIRONMENT, network, key=key
    ).id


def _form(request: HttpRequest, given: dict[str, str], refusal: ActionError | None = None) -> HttpResponse:
    context = _choices() | {
        "given": {name: storable(value) for name, value in given.items()},
        "refusal": refusal,
        "key": writes.new_key(),
        "why_no_budget": why_no_starting_budget(writes.dialect()),
        "max_title_length": starting.MAX_TITLE_LENGTH,
        "networks": {value: words for value, (words, _) in _NETWORKS.items()},
        "default_environment": starting.DEFAULT_ENVIRONMENT,
        "has_draft_environment": _has_draft_environment(given),
        "is_admin": roles.is_admin(request),
    }
    return render(request, "steering/new_session.html", context, status=refusal.status if refusal else 200)


def _choices() -> dict[str, Any]:
    try:
        listed, environments = agents.list_agents(), starting.list_environments()
    except ApiError as error:
        return {"unlisted": str(error)}
    named = [{field: label(agent.get(field)) for field in ("id", "name")} for agent in listed]
    return {"agents": named, "environments": environments}


urlpatterns = [path("sessions/new/", new, name="new_session")]
