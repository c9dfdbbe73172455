"""All that differs between the April 2026 preview of the API and the current one.

Reading accepts both spellings always; writing follows one dialect.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dashboard.trace.fields import Json, label, mapping, sequence

_PREVIEW_TYPES = {"session.thread_idle": "session.thread_status_idle"}


class Pin(NamedTuple):
    agent_id: str
    version: int | None = None
    """None stands for the latest."""


@dataclass(frozen=True)
class Delegation:
    """Whom an agent can hand work to."""

    roster: tuple[Pin, ...]
    advisor_model: str = ""
    has_inline_agents: bool = False
    has_workflows: bool = False


class Dialect(StrEnum):
    CURRENT = "current"
    PREVIEW = "preview"

    @property
    def other(self) -> "Dialect":
        return Dialect.PREVIEW if self is Dialect.CURRENT else Dialect.CURRENT

    @property
    def session_stream(self) -> str:
        """The route of a session's stream, below the session's own."""
        return "stream" if self is Dialect.PREVIEW else "events/stream"

    @property
    def stream_options(self) -> Json:
        """Asks for each message's text as it is written, which the preview cannot give."""
        return {} if self is Dialect.PREVIEW else {"event_deltas[]": "agent.message"}

    def addressed(self, reply: Json, thread_id: str) -> Json:
        """A reply to a call that the subagent `thread_id` made, or the coordinator if that is empty."""
        return {**reply, "session_thread_id": thread_id} if self is Dialect.PREVIEW and thread_id else reply

    def roster_fields(self, roster: Sequence[Pin]) -> Json:
        """The part of a new agent's body that lets it call these agents and no others."""
        members = [{"type": "agent", "id": pin.agent_id, "version": pin.version} for pin in roster]
        if not members:
            return {}
        if self is Dialect.PREVIEW:
            return {"callable_agents": members}
        # This form has no inline agents or workflows, and is the only one that a self-hosted server takes.
        return {"multiagent": {"type": "coordinator", "agents": members}}


def delegation_of(agent: Json) -> Delegation | None:
    """None for an agent that works alone."""
    multiagent = mapping(agent.get("multiagent"))
    if multiagent.get("type") == "multiagent_20261001":
        subagents, workflows = mapping(multiagent.get("subagents")), mapping(multiagent.get("workflows"))
        parts = [part for part in (subagents, workflows) if _is_on(part)]
        return Delegation(
            _pins(agent, [member for part in parts for member in sequence(part.get("predefined_agents"))]),
            advisor_model=label(mapping(multiagent.get("advisor")).get("model")),
            has_inline_agents=any(_is_on(part.get("inline_agents")) for part in parts),
            has_workflows=_is_on(workflows),
        )
    members = sequence(multiagent.get("agents") or agent.get("callable_agents"))
    if not (members or multiagent):
        return None
    advisor = next((member for member in map(mapping, members) if member.get("type") == "advisor"), {})
    return Delegation(_pins(agent, members), advisor_model=label(advisor.get("model")))


def _is_on(switch: object) -> bool:
    return mapping(switch).get("type") != "disabled"


def _pins(owner: Json, members: list[object]) -> tuple[Pin, ...]:
    pins = []
    for member in members:
        entry = {"id": member} if isinstance(member, str) else mapping(member)
        entry = owner if entry.get("type") == "self" else entry
        if agent_id := label(entry.get("id")):
            pins.append(Pin(agent_id, version_of(entry)))
    return tuple(dict.fromkeys(pins))


def version_of(agent: Json) -> int | None:
    return version if isinstance(version := agent.get("version"), int) else None


def dialect_of(agents: Iterable[Json]) -> Dialect | None:
    """The dialect in which these agents are spelled, if any of them shows it."""
    keys = {key for agent in agents for key in agent}
    if "multiagent" in keys:
        return Dialect.CURRENT
    return Dialect.PREVIEW if "callable_agents" in keys else None


def event_type(event: Json) -> str:
    spelled = label(event.get("type"))
    return _PREVIEW_TYPES.get(spelled, spelled)


def recipient(message: Json) -> str:
    return label(message.get("to_session_thread_id") or message.get("to_thread_id"))


def sender(message: Json) -> str:
    return label(message.get("from_session_thread_id") or message.get("from_thread_id"))


def thread_set_to_work(event: Json) -> str:
    """The preview has no event for a thread that runs; creating one, or writing to it, is the only sign."""
    if event.get("type") == "session.thread_created" and "agent_name" not in event:
        return label(event.get("session_thread_id"))
    return label(event.get("to_thread_id"))


def answered_call(reply: Json) -> str:
    return label(reply.get("custom_tool_use_id") or reply.get("mcp_tool_use_id") or reply.get("tool_use_id"))


def thread_agent_name(thread: Json) -> str:
    agent = mapping(thread.get("agent"))
    if agent.get("type") == "advisor":
        return "anthropic.advisor"
    return label(agent.get("name") or thread.get("agent_name"))


def is_preview_only(item: Json) -> bool:
    """Whether an event, thread, session or agent is spelled as only the preview spells it."""
    return (
        label(item.get("type")) in _PREVIEW_TYPES
        or ("to_thread_id" in item and "to_session_thread_id" not in item)
        or ("from_thread_id" in item and "from_session_thread_id" not in item)
        or (item.get("type") == "session_thread" and "agent_name" in item and "agent" not in item)
        or _has_preview_roster(item)
        or ("agent" in item and _has_preview_roster(mapping(item["agent"])))
    )


def _has_preview_roster(agent: Json) -> bool:
    return bool(agent.get("callable_agents")) and "multiagent" not in agent
