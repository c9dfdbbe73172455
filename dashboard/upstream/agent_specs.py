"""An agent that is yet to be created: what a person asks for, what is wrong with it, and the API's body for it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard.trace.dialect import Dialect, Pin
from dashboard.trace.fields import Json, label

OFF, ASK, ALLOW = POLICIES = ("off", "ask", "allow")
DEFAULT_TOOLS = {
    "read": ALLOW,
    "glob": ALLOW,
    "grep": ALLOW,
    "web_search": ALLOW,
    "web_fetch": ALLOW,
    "write": ASK,
    "edit": ASK,
    "bash": ASK,
}
MODELS = (
    "claude-opus-5-6",
    "claude-sonnet-5-6",
    "claude-fable-5-2",
    "claude-haiku-5-5",
    "claude-sonnet-5-5",
    "claude-opus-5-5",
    "claude-fable-5-1",
    "claude-sonnet-5",
    "claude-fable-5",
    "claude-opus-5",
    "claude-opus-4-8",
    "claude-opus-4-7",
    "claude-opus-4-6",
    "claude-sonnet-4-6",
    "claude-haiku-4-5",
    "claude-opus-4-5",
)
DEFAULT_MODEL = "claude-sonnet-5-6"

MAX_CALLABLE_AGENTS = MAX_SERVERS = 20
MAX_SKILLS = 500
MAX_NAME_LENGTH = 255
MAX_DESCRIPTION_LENGTH = MAX_URL_LENGTH = 2048
MAX_SYSTEM_LENGTH = 100_000


class McpServer(NamedTuple):
    name: str = ""
    url: str = ""
    policy: str = ASK


@dataclass(frozen=True)
class AgentSpec:
    name: str = ""
    model: str = DEFAULT_MODEL
    description: str = ""
    system: str = ""
    tools: Mapping[str, str] = field(default_factory=DEFAULT_TOOLS.copy)
    mcp_servers: Sequence[McpServer] = ()
    skills: Sequence[str] = ()
    """Each is `ID` or `ID@VERSION`."""
    roster: Sequence[Pin] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)

    def faults(self) -> Iterator[str]:
        """The errors that can be found without asking the API."""
        yield from _text_faults("The name", self.name, MAX_NAME_LENGTH)
        yield from _text_faults("The model", self.model, MAX_NAME_LENGTH)
        yield from _text_faults("The description", self.description, MAX_DESCRIPTION_LENGTH, is_needed=False)
        yield from _text_faults("The system prompt", self.system, MAX_SYSTEM_LENGTH, is_needed=False)
        for tool, policy in self.tools.items():
            if tool not in DEFAULT_TOOLS:
                yield f"“{label(tool)}” is not a built-in tool. They are {', '.join(DEFAULT_TOOLS)}."
            yield from _policy_faults(tool, policy)
        yield from _list_faults("MCP servers", [server.name for server in self.mcp_servers], MAX_SERVERS)
        for server in self.mcp_servers:
            yield from _text_faults("An MCP server's name", server.name, MAX_NAME_LENGTH)
            if len(server.url) > MAX_URL_LENGTH or not re.fullmatch(r"https?://[^\s/]\S*", server.url):
                yield f"The MCP server “{label(server.name)}” needs a URL such as https://example.com/mcp."
            yield from _policy_faults(server.name, server.policy)
        yield from _list_faults("skills", [skill.partition("@")[0] for skill in self.skills], MAX_SKILLS)
        for skill in self.skills:
            if len(skill) > MAX_NAME_LENGTH or not re.fullmatch(r"[^\s@]+(@[^\s@]+)?", skill):
                yield f"The skill “{label(skill)}” must be written as ID or ID@VERSION."
        yield from _list_faults("callable agents", [pin.agent_id for pin in self.roster], MAX_CALLABLE_AGENTS)

    def body(self, dialect: Dialect) -> Json:
        optional = {
            "description": self.description,
            "system": self.system,
            "tools": list(self._toolsets()),
            "mcp_servers": [{"type": "url", "name": server.name, "url": server.url} for server in self.mcp_servers],
            "skills": [_skill(skill) for skill in self.skills],
            "metadata": dict(self.metadata),
        }
        given = {key: value for key, value in optional.items() if value}
        return {"name": self.name, "model": self.model, **given, **dialect.roster_fields(self.roster)}

    def _toolsets(self) -> Iterator[Json]:
        if configs := [{"name": tool, **_setting(policy)} for tool, policy in self.tools.items() if policy != OFF]:
            # Off by default, so that a tool which the API adds later does not run unasked.
            yield {"type": "agent_toolset_20260401", "default_config": _setting(OFF), "configs": configs}
        for server in self.mcp_servers:
            yield {"type": "mcp_toolset", "mcp_server_name": server.name, "default_config": _setting(server.policy)}


def _setting(policy: str) -> Json:
    return {"enabled": False} if policy == OFF else {"enabled": True, "permission_policy": {"type": f"always_{policy}"}}


def _skill(written: str) -> Json:
    skill_id, _, version = written.partition("@")
    kind = "custom" if skill_id.startswith("skill_") else "anthropic"
    return {"type": kind, "skill_id": skill_id} | ({"version": version} if version else {})


def _text_faults(what: str, text: str, longest: int, *, is_needed: bool = True) -> Iterator[str]:
    if is_needed and not text.strip():
        yield f"{what} is missing."
    if len(text) > longest:
        yield f"{what} has {len(text):,} characters, and the limit is {longest:,}."


def _policy_faults(tool: str, policy: str) -> Iterator[str]:
    if policy not in POLICIES:
        yield f"“{label(tool)}” must be set to off, ask or allow."


def _list_faults(what: str, names: Iterable[str], most: int) -> Iterator[str]:
    counts = Counter(names)
    if counts.total() > most:
        yield f"An agent can have at most {most} {what}, and this one has {counts.total():,}."
    for name, count in counts.items():
        if count > 1:
            yield f"“{label(name)}” is among the {what} more than once."
