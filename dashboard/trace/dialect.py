"""All that differs between the April 2026 preview of the API and the current one.

Reading accepts both spellings always; writing follows one dialect.
"""

from enum import StrEnum

from dashboard.trace.fields import Json, label, mapping

_PREVIEW_TYPES = {"session.thread_idle": "session.thread_status_idle"}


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
        or any(
            agent.get("callable_agents") and "multiagent" not in agent for agent in (item, mapping(item.get("agent")))
        )
    )
