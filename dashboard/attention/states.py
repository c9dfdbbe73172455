"""Findings that follow from the state of a session or a thread."""

from collections.abc import Iterator, Sequence

from dashboard.attention import outputs
from dashboard.attention.findings import Finding, digest
from dashboard.store.attention.evidence import SessionFacts
from dashboard.store.models import AttentionKind, AttentionSettings
from dashboard.trace.events import Category, Event
from dashboard.trace.fields import dollars, label, mapping, storable
from dashboard.trace.secrets import mask
from dashboard.trace.status import AT_WORK, State

MINUTE = 60_000_000
MAX_TOOL_WAIT = MINUTE
"""A healthy session is blocked for a moment after an approval, and while a self-hosted worker runs a call."""
MAX_ERROR_LENGTH = 200

_BUSY = (State.RUNNING, State.RETRYING)
_MAY_SPEND = (*AT_WORK, State.IDLE)


def of_session(session: SessionFacts, settings: AttentionSettings, now: int) -> Iterator[Finding]:
    state, budget = session.state, session.budget_cents
    if state in _BUSY:
        if session.newest_stamp <= now - settings.silent_minutes * MINUTE:
            summary = "It says that it is running, but no thread has logged anything."
            yield Finding(AttentionKind.SILENT, session.id, str(session.newest_stamp), summary, session.newest_stamp)
    elif state == State.BLOCKED:
        if (stamp := max(session.stop_stamp, session.newest_stamp)) <= now - MAX_TOOL_WAIT:
            summary = "It waits for a tool's result, which no worker or program has sent."
            yield Finding(AttentionKind.BLOCKED, session.id, str(session.stop_stamp), summary, stamp)
    elif state == State.OUT_OF_BUDGET:
        summary = f"It stopped at its budget of {dollars(budget)}." if budget else "It stopped at its budget."
        yield Finding(AttentionKind.OUT_OF_BUDGET, session.id, str(session.stop_stamp), summary, session.stop_stamp)
    if budget and session.cost_cents * 100 >= budget * settings.budget_percent and state in _MAY_SPEND:
        summary = f"It has spent {settings.budget_percent}% or more of its budget of {dollars(budget)}."
        yield Finding(AttentionKind.SPENDING, session.id, f"budget:{budget}", summary, session.newest_stamp)


def failure(session_id: str, thread_id: str, agent_name: str, stamp: int, events: Sequence[Event]) -> Finding:
    """`events` are the thread's last errors and statuses up to its stop. Equal errors give the same cause."""
    who = f"The subagent {agent_name}".rstrip() if thread_id else "It"
    turn_start = max((place for place, event in enumerate(events) if event.type.endswith("_running")), default=0)
    errors = [event for event in events[turn_start:] if event.category is Category.ERROR]
    if not errors:
        summary = f"{who} failed, and the API gave no reason."
        return Finding(AttentionKind.FAILED, session_id, f"{thread_id}:{stamp}", summary, stamp, thread_id=thread_id)
    last = errors[-1]
    error = mapping(mask(last.data.get("error")))
    kind, server, message = (label(error.get(name)) for name in ("type", "mcp_server_name", "message"))
    reason = storable(" ".join(message.split())) or kind.replace("_", " ") or "an unknown error"
    reason = reason if len(reason) <= MAX_ERROR_LENGTH else f"{reason[:MAX_ERROR_LENGTH]}…"
    where = f" at the MCP server {server}" if server and server not in reason else ""
    return Finding(
        AttentionKind.FAILED,
        session_id,
        f"{thread_id}:{last.id}",
        f"{who} failed{where}: {reason}",
        last.stamp or stamp,
        cause=digest(kind, server, outputs.normalised(message)),
        thread_id=thread_id,
        event_id=last.id,
    )
