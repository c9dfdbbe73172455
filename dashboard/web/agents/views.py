"""The workspace's agents, one agent with its versions, and the forms for a new agent and for the starter team."""

import re
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.actions.permissions import Permission, may, require
from dashboard.actions.remote import agents, gateway, writes
from dashboard.trace.dialect import Pin, delegation_of, version_of
from dashboard.trace.fields import Json, label
from dashboard.upstream.agent_specs import MODELS
from dashboard.upstream.errors import ApiError
from dashboard.upstream.starter_team import LEAD
from dashboard.web.agents.forms import AgentForm, TeamForm
from dashboard.web.agents.saved_agents import SavedAgent, saved_agents
from dashboard.web.common.request import PageRequest

MAX_PER_PAGE = 50


@require_safe
def list_agents(request: PageRequest) -> HttpResponse:
    try:
        listing = agents.listing()
    except ApiError as error:
        return _unreadable(request, error)
    page = Paginator(saved_agents(listing.agents), MAX_PER_PAGE).get_page(request.GET.get("page"))
    return _render(request, "list", page=page, is_whole=listing.is_whole)


@require_safe
def show_agent(request: PageRequest, agent_id: str) -> HttpResponse:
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
        return _unreadable(request, error)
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
def create_agent(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.CREATE_AGENTS)
    form = AgentForm(request.POST or None)
    if form.submit(request, lambda data: agents.create(request.actor, form.spec(), data["key"])):
        return redirect("agent", label(form.outcome.get("id")))
    try:
        listed, list_error = agents.list_agents(), None
    except ApiError as error:
        listed, list_error = [], error
    return _render(
        request,
        "new",
        form.status,
        form=form,
        candidates=form.candidates(listed),
        may_exist=form.status == writes.UNCONFIRMED and not list_error,
        same_name=saved_agents([agent for agent in listed if agent.get("name") == (form["name"].data or "").strip()]),
        list_error=list_error,
    )


@require_http_methods(["GET", "HEAD", "POST"])
def create_team(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.CREATE_AGENTS)
    form = TeamForm(request.POST or None)
    created: dict[str, SavedAgent] = {}

    def create(data: Json) -> Json:
        specs = {role: member.spec() for role, member in form.members.items()}
        try:
            return agents.create_team(request.actor, specs, data["team"], data["key"])
        except agents.TeamIncomplete as error:
            created.update({role: SavedAgent(agent, {}) for role, agent in error.made.items()})
            raise

    if form.submit(request, create):
        return redirect("agent", label(form.outcome.get("id")))
    members = [(member, role == LEAD, created.get(role)) for role, member in form.members.items()]
    may_exist = bool(created) or form.status == writes.UNCONFIRMED
    return _render(request, "team", form.status, form=form, members=members, created=created, may_exist=may_exist)


def _unreadable(request: PageRequest, error: ApiError) -> HttpResponse:
    # Running without an API key is supported, so it is not an error.
    return _render(request, "unreadable", 502 if gateway.has_key() else 200, problem=error)


def _render(request: PageRequest, name: str, status: int = 200, **context: Any) -> HttpResponse:
    context |= {
        "can_create": may(request.user, Permission.CREATE_AGENTS),
        "can_start": may(request.user, Permission.STEER),
        "has_key": gateway.has_key(),
        "models": MODELS,
    }
    return render(request, f"agents/{name}.html", context, status=status)
