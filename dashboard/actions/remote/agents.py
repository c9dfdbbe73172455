"""Reads and creates agents. They live upstream only, so every read of them spends from the read budget."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from django.conf import settings

from dashboard.actions.errors import ActionError, Invalid
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import gateway, writes
from dashboard.store.audit import Actor
from dashboard.store.sync import status as sync
from dashboard.trace.dialect import Dialect, Pin, delegation_of, dialect_of, version_of
from dashboard.trace.fields import Json, label, mapping
from dashboard.upstream.agent_specs import AgentSpec
from dashboard.upstream.client import Client
from dashboard.upstream.errors import ApiError
from dashboard.upstream.routes import agents as upstream
from dashboard.upstream.starter_team import LEAD

T = TypeVar("T")

_MAX_READ_SECONDS = 25
_TEAM_METADATA_KEY = "threadboard_team"


class TeamIncomplete(ActionError):
    def __init__(self, message: str, status: int, made: dict[str, Json]) -> None:
        super().__init__(message)
        self.status = status
        self.made = made


def list_agents() -> list[Json]:
    """The unarchived agents, up to the newest thousand, as the API gives them. Raises `ApiError`, as all reads do."""
    return listing().agents


def listing() -> upstream.Listing:
    return _read(lambda client: upstream.agents(client, gateway.person_priority))


def page(limit: int, cursor: str) -> Json:
    return _read(lambda client: upstream.page(client, gateway.person_priority, limit, cursor))


def versions(agent_id: str) -> upstream.Listing:
    return _read(lambda client: upstream.versions(client, gateway.person_priority, agent_id))


def find(pin: Pin) -> Json | None:
    """Finds an archived agent too."""
    if not pin.agent_id.strip(".") or pin.agent_id != label(pin.agent_id):  # Not a valid segment of a URL.
        return None
    try:
        return _read(lambda client: upstream.agent(client, gateway.person_priority, *pin))
    except ApiError as error:
        if error.status not in (400, 404):
            raise
        return None


def create(actor: Actor, spec: AgentSpec, key: str) -> Json:
    require(actor, Permission.CREATE_AGENTS)
    _check(spec)
    if earlier := writes.earlier_reply(actor, "agent.created", key=key, **_details(spec)):
        return earlier
    try:
        known = list_agents() if spec.roster else []
        members = [_callable_agent(pin, known) for pin in spec.roster]
    except ApiError as error:
        raise _not_sent(error) from None
    return _send(actor, spec, members, key)


def create_team(actor: Actor, team: Mapping[str, AgentSpec], team_id: str, key: str) -> Json:
    """Creates the members that do not exist yet, then their lead, and returns the lead.

    Each carries `team_id` in its metadata, so another try finds it even if the reply to its creation was lost.
    """
    require(actor, Permission.CREATE_AGENTS)
    marks = {role: f"{team_id}:{role}" for role in team}
    try:
        marked = {label(mapping(agent.get("metadata")).get(_TEAM_METADATA_KEY)): agent for agent in list_agents()}
    except ApiError as error:
        raise _not_sent(error) from None
    made = {role: marked[mark] for role, mark in marks.items() if mark in marked}
    missing = sorted((role for role in team if role not in made), key=lambda role: role == LEAD)
    try:
        for role in missing:
            _check(team[role])
        for role in missing:
            members = [made[other] for other in team if other != LEAD] if role == LEAD else []
            spec = replace(team[role], roster=_pins(members), metadata={_TEAM_METADATA_KEY: marks[role]})
            made[role] = _send(actor, spec, members, key)
    except ActionError as error:
        raise TeamIncomplete(f"{label(team[role].name).strip() or role}: {error}", error.status, made) from None
    return made[LEAD]


def _read(use: Callable[[Client], Awaitable[T]]) -> T:
    async def with_timeout(client: Client) -> T:
        try:
            async with asyncio.timeout(_MAX_READ_SECONDS):  # A rate limit can pause reads for minutes.
                return await use(client)
        except TimeoutError:
            raise ApiError("The API was not read in time: it is slow, or the read budget is spent.") from None

    return gateway.call(with_timeout)


def _not_sent(error: ApiError) -> writes.WriteFailed:
    return writes.WriteFailed(f"{error} Nothing was sent.", writes.NOT_SENT)


def _check(spec: AgentSpec) -> None:
    if fault := next(spec.faults(), None):
        raise Invalid(fault)


def _callable_agent(pin: Pin, known: list[Json]) -> Json:
    """The version of the agent that `pin` names, if a coordinator may call it."""
    latest = next((agent for agent in known if agent["id"] == pin.agent_id), None) or find(Pin(pin.agent_id))
    if latest is None:
        raise Invalid(f"The callable agent “{label(pin.agent_id)}” is unknown: this workspace has no such id.")
    name = f"{label(latest.get('name'))} ({pin.agent_id})"
    if latest.get("archived_at"):
        raise Invalid(f"{name} is archived, so it cannot be called.")
    pinned = latest if pin.version in (None, version_of(latest)) else find(pin)
    if pinned is None:
        raise Invalid(f"{name} has no version {pin.version}. Its latest is {version_of(latest)}.")
    if delegation_of(pinned):
        raise Invalid(f"{name} is a coordinator itself, and delegation is only one level deep.")
    return pinned


def _pins(members: list[Json]) -> list[Pin]:
    return [Pin(label(member.get("id")), version_of(member)) for member in members]


def _send(actor: Actor, asked: AgentSpec, members: list[Json], key: str) -> Json:
    spec = replace(asked, roster=_pins(members))
    may_try_both = bool(members) and settings.THREADBOARD_DIALECT == "auto"
    members_dialect = dialect_of(members) if may_try_both else None
    first = members_dialect or writes.dialect()
    accepted: Dialect | None = None

    async def send(client: Client) -> Json:
        nonlocal accepted
        refusals = []
        for dialect in (first, first.other) if may_try_both and not members_dialect else (first,):
            try:
                agent = await upstream.create(client, spec.body(dialect))
            except ApiError as error:
                if error.status != 400:  # Only a 400 says for certain that this body created nothing.
                    raise
                refusals.append(error)
            else:
                accepted = dialect
                return agent
        if len(refusals) > 1:  # One refusal is only about the dialect, and we cannot tell which.
            raise ApiError(f"{refusals[0]} In the other dialect: {refusals[1]}", status=400, may_have_arrived=False)
        raise refusals[0]

    agent = writes.send_once(actor, "agent.created", send, key=key, **_details(asked))
    if may_try_both and accepted and accepted is not writes.dialect():
        sync.remember_dialect(accepted)
    return agent


def _details(spec: AgentSpec) -> Json:
    """The whole request, for the audit and for telling a repeated write from a different one."""
    return vars(spec) | {
        "mcp_servers": [server._asdict() for server in spec.mcp_servers],
        "roster": [pin._asdict() for pin in spec.roster],
    }
