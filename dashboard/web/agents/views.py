"""The workspace's agents, one agent with its versions, and the forms for a new agent and for the starter team."""

import re
from typing import Any

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.actions import agents, gateway, writes
from dashboard.actions.errors import ActionError
from dashboard.store.audit import Actor
from dashboard.trace.dialect import Pin, delegation_of, version_of
from dashboard.trace.fields import Json, label
from dashboard.upstream import agent_specs
from dashboard.upstream.agent_specs import AgentSpec, McpServer
from dashboard.upstream.errors import ApiError
from dashboard.upstream.starter_team import LEAD, STARTER_TEAM
from dashboard.web.agents import forms
from dashboard.web.agents.saved_agents import SavedAgent, saved_agents
from dashboard.web.common import roles

_PER_PAGE = 50


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    try:
        listing = agents.listing()
    except ApiError as error:
        return _unread(request, error)
    page = Paginator(saved_agents(listing.agents), _PER_PAGE).get_page(request.GET.get("page"))
    return _render(request, "list", page=page, is_whole=listing.is_whole)


@require_safe
def show_one(request: HttpRequest, agent_id: str) -> HttpResponse:
    wanted = request.GET.get("version", "")
    if not re.fullmatch("[0-9]{0,9}", wanted):
        raise Http404
    try:
        latest = agents.find(Pin(agent_id))
        shown = agents.find(Pin(agent_id, int(wanted))) if latest and wanted else latest
        if latest is None or shown is None:
            raise Http404
        versions = agents.versions(agent_id)
        others = {agent["id"]: agent for agent in agents.list_agents()} if delegation_of(shown) else {}
    except ApiError as error:
        return _unread(request, error)
    newest_first = sorted(versions.agents, key=lambda version: -(version_of(version) or 0))
    return _render(
        request,
        "agent",
        agent=SavedAgent(shown, others),
        latest_version=version_of(latest),
        is_archived=bool(latest.get("archived_at")),
        versions=[SavedAgent(version, {}) for version in newest_first],
        is_whole=versions.is_whole,
    )


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    actor, spec, refusal = _admin(request), AgentSpec(), None
    if request.method == "POST":
        spec = forms.posted(request.POST)
        try:
            return _open(agents.create(actor, spec, request.POST.get("key", "")))
        except ActionError as error:
            refusal = error
    try:
        known, problem = agents.list_agents(), None
    except ApiError as error:
        known, problem = [], error
    return _form(
        request,
        "new",
        refusal,
        spec=spec,
        servers=[*spec.mcp_servers, McpServer()],
        candidates=forms.candidates(known, spec),
        namesakes=saved_agents([agent for agent in known if agent.get("name") == spec.name]),
        problem=problem,
    )


@require_http_methods(["GET", "HEAD", "POST"])
def starter_team(request: HttpRequest) -> HttpResponse:
    actor, team, team_id, refusal = _admin(request), STARTER_TEAM, writes.new_key(), None
    if request.method == "POST":
        team = {role: forms.posted(request.POST, f"{role}-") for role in STARTER_TEAM}
        if not re.fullmatch(r"[\w-]{1,64}", team_id := request.POST.get("team", ""), re.ASCII):
            raise BadRequest
        try:
            return _open(agents.create_team(actor, team, team_id, request.POST.get("key", "")))
        except ActionError as error:
            refusal = error
    made = refusal.made if isinstance(refusal, agents.TeamIncomplete) else {}
    members = [
        (f"{role}-", role == LEAD, spec, SavedAgent(made[role], {}) if role in made else None)
        for role, spec in team.items()
    ]
    return _form(request, "team", refusal, members=members, team_id=team_id, made=saved_agents(list(made.values())))


def _admin(request: HttpRequest) -> Actor:
    return roles.admin(request, "Your role can read the agents, but only admins can create them.")


def _open(agent: Json) -> HttpResponse:
    return redirect("agent", label(agent.get("id")))


def _unread(request: HttpRequest, error: ApiError) -> HttpResponse:
    # Having no key is a way to run Threadboard, and no failure.
    return _render(request, "unread", 502 if gateway.has_key() else 200, problem=error)


def _form(request: HttpRequest, name: str, refusal: ActionError | None, **context: Any) -> HttpResponse:
    context |= {"key": writes.new_key(), "models": agent_specs.MODELS, "policies": agent_specs.POLICIES}
    return _render(request, name, refusal.status if refusal else 200, refusal=refusal, **context)


def _render(request: HttpRequest, name: str, status: int = 200, **context: Any) -> HttpResponse:
    context |= {
        "can_create": roles.is_admin(request),
        "can_start": roles.can_decide(request),
        "has_key": gateway.has_key(),
    }
    return render(request, f"agents/{name}.html", context, status=status)


urlpatterns = [
    path("agents/", show, name="agents"),
    path("agents/new/", new, name="new_agent"),
    path("agents/starter-team/", starter_team, name="starter_team"),
    path("agents/<id:agent_id>/", show_one, name="agent"),
]
