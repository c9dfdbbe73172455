"""Sessions, threads and agents as the API shows them."""

import itertools

from dashboard.simulator.state import usage
from dashboard.simulator.state.model import Entry, Session, Thread
from dashboard.simulator.state.world import World
from dashboard.simulator.transport.dialect import preview_agent, preview_thread
from dashboard.simulator.wire import Json, encode, format_stamp


def agent_view(world: World, agent: Json) -> Json:
    return preview_agent(agent) if world.preview else agent


def session_view(world: World, session: Session) -> bytes:
    if session.id not in world.rendered:
        active = sum(thread.active.read(session.updated_at) for thread in session.threads.values())
        world.rendered[session.id] = encode(
            {
                "id": session.id,
                "type": "session",
                "status": session.status,
                "title": session.title,
                "agent": agent_view(world, session.agent),
                "environment_id": session.environment_id,
                "metadata": session.metadata,
                "resources": session.resources,
                "vault_ids": session.vault_ids,
                "usage": usage.session_usage(session),
                "stats": _stats(session, active),
                "budget": usage.budget_of(session),
                "async_tools": {"type": "enabled" if session.async_tools else "disabled"},
                "outcome_evaluations": [],
                "deployment_id": session.deployment_id,
                **_stamps(session),
            }
        )
    return world.rendered[session.id]


def thread_view(world: World, session: Session, thread: Thread) -> Json:
    has_run = thread.busy or thread.stop_reason is not None
    stats = {**_stats(thread, thread.active.read(thread.updated_at)), "startup_seconds": 0.0}
    view = {
        "id": thread.id,
        "type": "session_thread",
        "session_id": session.id,
        "parent_thread_id": thread.parent_id,
        "workflow_run_id": None,
        "status": thread.status,
        "agent": thread.agent,
        "stats": stats if has_run else None,
        "usage": usage.thread_usage(thread) if thread.stop_reason else None,
        **_stamps(thread),
    }
    return preview_thread(view, thread.name) if world.preview else view


def session_log(session: Session) -> list[Entry]:
    """The primary thread's log, with the events that have no stamp yet at its end."""
    unstamped = [*itertools.chain(*session.unstamped.values()), *session.queued]
    if not unstamped:
        return session.primary.log
    return session.primary.log + [Entry(None, event["type"], encode(event)) for event in unstamped]


def _stats(owner: Session | Thread, active: int) -> Json:
    duration = owner.updated_at - owner.created_at
    return {"active_seconds": usage.seconds(active), "duration_seconds": usage.seconds(duration)}


def _stamps(owner: Session | Thread) -> Json:
    return {
        "created_at": format_stamp(owner.created_at),
        "updated_at": format_stamp(owner.updated_at),
        "archived_at": None if owner.archived_at is None else format_stamp(owner.archived_at),
    }
