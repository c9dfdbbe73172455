"""Builds upstream events, and puts them through the real ingest."""

import itertools
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from dashboard.store.ingest import snapshots
from dashboard.store.ingest.storing import Batch, ingest
from dashboard.store.models import Session
from dashboard.store.sync import progress
from dashboard.trace.events import Event

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
_numbers = itertools.count(1)


def event(type, **fields):
    """Each event is stamped a millisecond after the one built before it. `None` leaves a field out."""
    number = next(_numbers)
    stamp = (START + timedelta(milliseconds=number)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    whole = {"id": f"sevt_{number:06}", "type": type, "processed_at": stamp, **fields}
    return {name: value for name, value in whole.items() if value is not None}


def blocks(text):
    return [{"type": "text", "text": text}]


def message(text="Hello", type="agent.message", **fields):
    return event(type, content=blocks(text), **fields)


def call(name="bash", input=None, *, permission="allow", type="agent.tool_use", thread=None, **fields):
    input = {"command": "ls"} if input is None else input
    return event(type, name=name, input=input, evaluated_permission=permission, session_thread_id=thread, **fields)


def ask(name="bash", input=None, **fields):
    return call(name, input, permission="ask", **fields)


def custom_call(name="lookup_order", input=None, permission="allow", **fields):
    return call(name, input, permission=permission, type="agent.custom_tool_use", **fields)


def confirm(asked, result="allow", **fields):
    thread = asked.get("session_thread_id")
    fields = {"tool_use_id": asked["id"], "result": result, "session_thread_id": thread, **fields}
    return event("user.tool_confirmation", **fields)


def result(called, text="done", is_error=False, **fields):
    type, key = {
        "agent.tool_use": ("agent.tool_result", "tool_use_id"),
        "agent.mcp_tool_use": ("agent.mcp_tool_result", "mcp_tool_use_id"),
        "agent.custom_tool_use": ("user.custom_tool_result", "custom_tool_use_id"),
    }[called["type"]]
    return event(type, **{key: called["id"], "content": blocks(text), "is_error": is_error, **fields})


def running(thread=None, **fields):
    return event(
        "session.thread_status_running" if thread else "session.status_running", session_thread_id=thread, **fields
    )


def idle(*blocking, reason=None, thread=None, **fields):
    stop_reason = {"type": reason or ("requires_action" if blocking else "end_turn")}
    if blocking:
        stop_reason["event_ids"] = [asked["id"] for asked in blocking]
    type = "session.thread_status_idle" if thread else "session.status_idle"
    return event(type, stop_reason=stop_reason, session_thread_id=thread, **fields)


def fatal_error():
    return event("session.error", error={"type": "billing_error", "retry_status": {"type": "terminal"}})


def thread_created(thread, agent_name="reviewer"):
    return event("session.thread_created", session_thread_id=thread, agent_name=agent_name)


def own_copy(cross_posted):
    """A child's event as its own log has it."""
    return {name: value for name, value in cross_posted.items() if name != "session_thread_id"}


def session_object(session_id="sesn_1", **fields):
    created = START.isoformat()
    defaults = {"status": "idle", "title": "Fix the build", "agent": {"name": "lead"}}
    return {"id": session_id, "type": "session", "created_at": created, "updated_at": created, **defaults, **fields}


def discover(session_id="sesn_1", **fields):
    """Stores a session as the follower does after it has listed it and read its log."""
    snapshots.record_sessions([session_object(session_id, **fields)], timezone.now())
    progress.primary_read(session_id, progress.read_start(session_id), 0)
    return Session.objects.get(pk=session_id)


def store(session_id, *events, log="", live=True):
    """Ingests events as if a stream had just delivered them, and returns the session."""
    if not Session.objects.filter(pk=session_id).exists():
        discover(session_id)
    ingest([Batch(session_id, [Event.read(log, data) for data in events], is_live=live)])
    return Session.objects.get(pk=session_id)
