"""An agent's form, read into a spec that holds all that was typed, right or wrong."""

import re
from dataclasses import dataclass

from django.http import QueryDict

from dashboard.trace.dialect import Pin, version_of
from dashboard.trace.fields import Json, label
from dashboard.upstream.agent_specs import DEFAULT_TOOLS, AgentSpec, McpServer
from dashboard.web.agents.saved_agents import saved_agents

# Each posts a field, and Django refuses a form of more than a thousand.
MAX_OFFERED = 800
_NO_SUCH_VERSION = 0


@dataclass(frozen=True)
class Candidate:
    agent_id: str
    name: str
    description: str
    latest: int | None
    version: int | None
    is_chosen: bool


def posted(data: QueryDict, prefix: str = "") -> AgentSpec:
    def text(name: str) -> str:
        return data.get(prefix + name, "").replace("\r\n", "\n").strip()

    rows = zip(*(data.getlist(f"{prefix}mcp_{part}") for part in McpServer._fields), strict=False)
    servers = [McpServer(*(part.strip() for part in row)) for row in rows]
    return AgentSpec(
        name=text("name"),
        model=text("model"),
        description=text("description"),
        system=text("system"),
        tools={tool: text(f"tool_{tool}") for tool in DEFAULT_TOOLS},
        mcp_servers=[server for server in servers if server.name or server.url],
        skills=text("skills").replace(",", " ").split(),
        roster=[Pin(chosen, _version(text(f"version_{chosen}"))) for chosen in data.getlist(f"{prefix}callable")],
    )


def candidates(agents: list[Json], spec: AgentSpec) -> list[Candidate]:
    """The agents that can be called, after any that were chosen and are no longer among them."""
    chosen = dict(spec.roster)
    offered = [
        Candidate(
            agent_id := agent.profile.agent_id,
            agent.profile.speaker.name,
            agent.description,
            latest=version_of(agent.data),
            version=chosen.get(agent_id, version_of(agent.data)),
            is_chosen=agent_id in chosen,
        )
        for agent in saved_agents(agents[:MAX_OFFERED])
        if not agent.delegation
    ]
    lost = chosen.keys() - {candidate.agent_id for candidate in offered}
    return [Candidate(each, label(each), "", None, chosen[each], is_chosen=True) for each in sorted(lost)] + offered


def _version(typed: str) -> int | None:
    if not typed:
        return None
    return int(typed) if re.fullmatch("[0-9]{1,9}", typed) else _NO_SUCH_VERSION
