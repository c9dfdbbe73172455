"""Agents and environments."""

from dashboard.simulator.state.toolsets import resolve_servers, resolve_tools
from dashboard.simulator.state.world import World
from dashboard.simulator.transport.dialect import roster_of
from dashboard.simulator.wire import (
    ApiError,
    Json,
    Shape,
    checked,
    checked_metadata,
    format_stamp,
    new_id,
    one_of,
    type_of,
)

MAX_ROSTER = 20
NAME_AND_MODEL: Shape = {"name": str, "model": (str, dict)}
AGENT_FIELDS = {
    "description": str,
    "system": str,
    "tools": list,
    "mcp_servers": list,
    "skills": list,
    "metadata": dict,
    "execution_identity": dict,
}
NOT_IN_SNAPSHOT = ("created_at", "updated_at", "archived_at", "metadata", "multiagent")
PACKAGE_MANAGERS = ("apt", "cargo", "gem", "go", "npm", "pip")


def create_agent(world: World, body: object) -> Json:
    return register_agent(world, build_agent(world, _agent_fields(world, body, NAME_AND_MODEL, {})))


def update_agent(world: World, agent_id: str, body: object) -> Json:
    """Save a new version, in which each field that is given replaces the old one whole."""
    old = find_agent(world, agent_id)
    fields = _agent_fields(world, body, {}, {**NAME_AND_MODEL, "version": int})
    if old["archived_at"]:
        raise ApiError(400, f"{agent_id} is archived")
    if fields.get("version") not in (None, old["version"]):
        raise ApiError(409, f"version: the current one is {old['version']}")
    built = build_agent(world, {"name": old["name"], "model": old["model"], **_tooling(old), **fields}, agent_id)
    changes = {key: built[key] for key in (*fields, "updated_at") if key in built}
    world.earlier_agents.setdefault(agent_id, []).append(old)
    return register_agent(world, {**old, **changes, "version": old["version"] + 1})


def archive_agent(world: World, agent_id: str) -> Json:
    for version in agent_versions(world, agent_id):
        version["archived_at"] = version["archived_at"] or format_stamp(world.clock.now)
    return register_agent(world, find_agent(world, agent_id))


def _tooling(agent: Json) -> Json:
    """Tools and servers are checked against each other, so an update of one needs the other."""
    return {"tools": agent["tools"], "mcp_servers": agent["mcp_servers"]}


def _agent_fields(world: World, body: object, required: Shape, optional: Shape) -> Json:
    roster_field = {"callable_agents": list} if world.preview else {"multiagent": dict}
    fields = checked(body, "body", required, {**AGENT_FIELDS, **roster_field, **optional})
    if "callable_agents" not in fields:
        return fields
    members = fields["callable_agents"] or []
    for member in members:
        type_of(member, "callable_agents[]", "agent")
    return {**fields, "multiagent": {"type": "coordinator", "agents": members} if members else None}


def register_agent(world: World, agent: Json) -> Json:
    world.agents[agent["id"]] = agent
    world.workspace_changed = True
    return agent


def build_agent(world: World, fields: Json, agent_id: str = "") -> Json:
    if not (fields["name"] or "").strip() or not fields["model"]:
        raise ApiError(400, "name and model must not be empty")
    agent_id = agent_id or new_id("agent")
    servers = resolve_servers(fields.get("mcp_servers"))
    return {
        "id": agent_id,
        "type": "agent",
        "version": 1,
        "name": fields["name"],
        "description": fields.get("description"),
        "model": _resolve_model(fields["model"]),
        "system": fields.get("system"),
        "tools": resolve_tools(fields.get("tools"), servers),
        "mcp_servers": servers,
        "skills": [_resolve_skill(skill) for skill in fields.get("skills") or []],
        "execution_identity": fields.get("execution_identity") or {"type": "service_account"},
        "multiagent": _resolve_multiagent(world, fields.get("multiagent"), agent_id),
        "metadata": checked_metadata(fields.get("metadata")),
        **_new_stamps(world),
    }


def find_agent(world: World, agent_id: str, version: int | None = None) -> Json:
    for agent in reversed(agent_versions(world, agent_id)):
        if version in (None, agent["version"]):
            return agent
    raise ApiError(404, f"Agent not found: {agent_id} version {version}")


def agent_versions(world: World, agent_id: str) -> list[Json]:
    """Oldest first."""
    if agent_id not in world.agents:
        raise ApiError(404, f"Agent not found: {agent_id}")
    return [*world.earlier_agents.get(agent_id, []), world.agents[agent_id]]


def snapshot(agent: Json) -> Json:
    """An agent as a thread holds it."""
    return {key: value for key, value in agent.items() if key not in NOT_IN_SNAPSHOT}


def session_snapshot(world: World, agent: Json) -> tuple[Json, list[Json]]:
    """An agent as a session holds it, with each reference expanded, and its roster."""

    def expand(value: object) -> object:
        if isinstance(value, list):
            return [expand(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value["type"] == "agent":
            return snapshot(find_agent(world, value["id"], value["version"]))
        return {key: expand(item) for key, item in value.items()}

    expanded = {**snapshot(agent), "multiagent": expand(agent["multiagent"])}
    return expanded, roster_of(expanded)


def _resolve_model(model: str | Json) -> Json:
    if isinstance(model, str):
        return {"id": model, "speed": "standard"}
    checked(model, "model", {"id": str}, {"speed": str, "effort": (str, dict), "inference_geo": str})
    effort = {"effort": {"type": model["effort"]}} if isinstance(model.get("effort"), str) else {}
    return {"speed": "standard", **model, **effort}


def _resolve_skill(skill: Json) -> Json:
    checked(skill, "skills[]", {"type": str, "skill_id": str}, {"version": str})
    type_of(skill, "skills[]", "anthropic", "custom")
    return {**skill, "version": skill.get("version") or "latest"}


def _resolve_multiagent(world: World, multiagent: Json | None, own_id: str) -> Json | None:
    if multiagent is None:
        return None
    if type_of(multiagent, "multiagent", "coordinator", "multiagent_20261001") == "coordinator":
        members = checked(multiagent, "multiagent", {"type": str, "agents": list})["agents"]
        if not members:
            raise ApiError(400, "multiagent.agents: needs at least one entry")
        return {"type": "coordinator", "agents": _resolve_roster(world, members, own_id, "advisor")}
    checked(multiagent, "multiagent", {"type": str}, {"subagents": dict, "workflows": dict, "advisor": dict})
    advisor = multiagent.get("advisor") or {"type": "disabled"}
    if type_of(advisor, "multiagent.advisor", "enabled", "disabled") == "enabled":
        checked(advisor, "multiagent.advisor", {"type": str, "model": str})
    resolved = {"type": multiagent["type"], "advisor": advisor}
    for name in ("subagents", "workflows"):
        part = multiagent.get(name) or {"type": "enabled"}
        checked(part, f"multiagent.{name}", {"type": str}, {"predefined_agents": list, "inline_agents": dict})
        resolved[name] = {"type": type_of(part, f"multiagent.{name}", "enabled", "disabled")}
        if part["type"] == "enabled":
            resolved[name]["inline_agents"] = part.get("inline_agents") or {"type": "enabled"}
            resolved[name]["predefined_agents"] = _resolve_roster(world, part.get("predefined_agents") or [], own_id)
    return resolved


def _resolve_roster(world: World, members: list[str | Json], own_id: str, *other_kinds: str) -> list[Json]:
    if len(members) > MAX_ROSTER:
        raise ApiError(400, f"roster: at most {MAX_ROSTER} agents are allowed")
    roster = []
    for given in members:
        member = {"type": "agent", "id": given} if isinstance(given, str) else given
        kind = type_of(member, "roster[]", "agent", "self", *other_kinds)
        if kind == "advisor":
            roster.append(checked(member, "roster[]", {"type": str, "model": str}))
        elif kind == "self":
            roster.append({"type": "agent", "id": own_id, "version": 1})
        else:
            roster.append(_pin(world, checked(member, "roster[]", {"type": str, "id": str}, {"version": int})))
    if len({member.get("id") for member in roster}) < len(roster):
        raise ApiError(400, "roster: entries must be distinct")
    return roster


def _pin(world: World, member: Json) -> Json:
    try:
        agent = find_agent(world, member["id"], member.get("version"))
    except ApiError as error:
        raise ApiError(400, f"roster: {error.message}") from None
    if agent["archived_at"]:
        raise ApiError(400, f"roster: {agent['id']} is archived")
    if agent["multiagent"]:
        raise ApiError(400, f"roster: {agent['id']} has a roster of its own, and delegation is one level deep")
    return {"type": "agent", "id": agent["id"], "version": agent["version"]}


def create_environment(world: World, body: object) -> Json:
    fields = checked(body, "body", {"name": str}, {"config": dict, "description": str, "metadata": dict, "scope": str})
    config = fields.get("config") or {"type": "cloud"}
    checked(config, "config", {"type": str}, {"networking": dict, "packages": dict})
    if type_of(config, "config", "cloud", "self_hosted") == "cloud":
        networking = config.get("networking") or {"type": "unrestricted"}
        if type_of(networking, "config.networking", "unrestricted", "limited") == "limited":
            networking = {
                "allow_mcp_servers": False,
                "allow_package_managers": False,
                "allowed_hosts": [],
                **networking,
            }
        packages = {manager: (config.get("packages") or {}).get(manager) or [] for manager in PACKAGE_MANAGERS}
        config = {"type": "cloud", "networking": networking, "packages": {"type": "packages", **packages}}
    environment: Json = {
        "id": new_id("env"),
        "type": "environment",
        "name": fields["name"],
        "description": fields.get("description"),
        "config": config,
        "metadata": checked_metadata(fields.get("metadata")),
        "scope": one_of(fields.get("scope") or "organization", "scope", "organization", "account"),
        **_new_stamps(world),
    }
    world.environments[environment["id"]] = environment
    world.workspace_changed = True
    return environment


def find_environment(world: World, environment_id: str) -> Json:
    if environment_id not in world.environments:
        raise ApiError(404, f"Environment not found: {environment_id}")
    return world.environments[environment_id]


def _new_stamps(world: World) -> Json:
    now = format_stamp(world.clock.now)
    return {"created_at": now, "updated_at": now, "archived_at": None}
