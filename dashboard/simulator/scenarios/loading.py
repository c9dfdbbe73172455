"""Reads scenario files and starts sessions from them."""

import functools
import tomllib
from pathlib import Path

from dashboard.simulator.scenarios.contexts import OURS, add_context
from dashboard.simulator.scenarios.interpreter import VERBS, Player
from dashboard.simulator.state import catalog, sessions
from dashboard.simulator.state.model import Session
from dashboard.simulator.state.toolsets import BUILTIN_TOOLSET
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import ApiError, Json, text_blocks

FOLDER = Path(__file__).parent
TEAM_FILE = FOLDER.parent / "team.toml"
CONTEXTS_FILE = FOLDER.parent / "contexts.toml"


def scenario_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


@functools.cache
def read_toml(path: Path) -> Json:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def play(world: World, name: str, title: str | None = None) -> Session:
    if name not in scenario_names():
        raise ApiError(404, f"No scenario is named {name}; there are {', '.join(scenario_names())}")
    scenario = read_toml(FOLDER / f"{name}.toml")
    steps = _link(scenario["scripts"], "main")
    agent = _team_agent(world, scenario["agent"])
    session = sessions.open_session(world, agent, "", title or scenario["title"])
    session.metadata, session.budget_cents = {"scenario": name}, scenario.get("budget_cents")
    add_context(world, session, read_toml(CONTEXTS_FILE), name)
    session.primary.steps, session.from_scenario = steps, True
    Player(world, session, session.primary).wake()
    world.write(session, session.primary, {"type": "user.message", "content": text_blocks(scenario["prompt"])})
    return session


def _link(scripts: Json, name: str) -> list[Json]:
    """Put each named script in place of its name, so that a thread carries all it needs to resume."""
    for step in scripts[name]:
        if sum(verb in step for verb in VERBS) != 1:
            raise ValueError(f"Each step of script {name} needs exactly one of {', '.join(VERBS)}: {step}")
    return [
        {key: _link(scripts, value) if key in ("script", "on_deny") else value for key, value in step.items()}
        for step in scripts[name]
    ]


def _team_agent(world: World, name: str) -> Json:
    for agent in world.agents.values():
        if agent["name"] == name and agent["metadata"] == OURS:
            return agent
    spec = read_toml(TEAM_FILE)[name]
    configs = [
        {"name": tool, "enabled": True, "permission_policy": {"type": f"always_{policy}"}}
        for policy in ("allow", "ask")
        for tool in spec.get(policy, [])
    ]
    servers = [{"type": "url", "name": server, "url": url} for server, url in spec.get("mcp_servers", {}).items()]
    roster: list[object] = [_team_agent(world, member)["id"] for member in spec.get("roster", [])]
    if "advisor" in spec:
        roster.append({"type": "advisor", "model": spec["advisor"]})
    fields = {
        **{key: spec[key] for key in ("model", "description", "system")},
        "name": name,
        "metadata": OURS,
        "mcp_servers": servers,
        "tools": [
            {"type": BUILTIN_TOOLSET, "default_config": {"enabled": False}, "configs": configs},
            *({"type": "mcp_toolset", "mcp_server_name": server["name"]} for server in servers),
            *({"type": "custom", **tool} for tool in spec.get("custom_tools", [])),
        ],
        "multiagent": {"type": "coordinator", "agents": roster} if roster else None,
    }
    return catalog.register_agent(world, catalog.build_agent(world, fields))
