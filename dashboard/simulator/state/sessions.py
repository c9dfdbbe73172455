"""Creating, updating, archiving and deleting sessions, and archiving threads."""

from dashboard.simulator.scenarios.interpreter import Player
from dashboard.simulator.state import calls, catalog, inbound, resources, turns, usage
from dashboard.simulator.state.admission import check_shape
from dashboard.simulator.state.model import Session, Thread
from dashboard.simulator.state.toolsets import resolve_servers, resolve_tools
from dashboard.simulator.state.world import World
from dashboard.simulator.transport.views import agent_view
from dashboard.simulator.wire import ApiError, Json, checked, checked_metadata, new_id, one_of, type_of

MAX_INITIAL_EVENTS = 50
CREATE_FIELDS = {
    "title": str,
    "metadata": dict,
    "resources": list,
    "vault_ids": list,
    "budget": dict,
    "async_tools": dict,
    "initial_events": list,
}


def open_session(
    world: World, agent: Json, environment_id: str, title: str | None, created_at: int | None = None
) -> Session:
    now = world.clock.now if created_at is None else created_at
    primary = Thread(new_id("sthr"), catalog.snapshot(agent), None, now, now)
    snapshot, roster = catalog.session_snapshot(world, agent)
    session = Session(new_id("sesn"), snapshot, roster, environment_id, title, now, now, {primary.id: primary})
    world.add(session)
    return session


def create(world: World, body: object) -> Session:
    fields = checked(body, "body", {"agent": (str, dict), "environment_id": str}, CREATE_FIELDS)
    reference: Json = {"type": "agent", "id": fields["agent"]} if isinstance(fields["agent"], str) else fields["agent"]
    type_of(reference, "agent", "agent")
    checked(reference, "agent", {"type": str, "id": str}, {"version": int})
    agent = catalog.find_agent(world, reference["id"], reference.get("version"))
    catalog.find_environment(world, fields["environment_id"])
    metadata, budget = checked_metadata(fields.get("metadata")), _budget_cents(fields.get("budget"))
    async_tools = type_of(fields.get("async_tools") or {"type": "disabled"}, "async_tools", "enabled", "disabled")
    mounted = resources.mounted(world, fields.get("resources") or [])
    events = fields.get("initial_events") or []
    if len(events) > MAX_INITIAL_EVENTS:
        raise ApiError(400, f"initial_events: at most {MAX_INITIAL_EVENTS} are allowed")
    for index, event in enumerate(events):
        type_of(event, f"initial_events[{index}]", "user.message")
        check_shape(world, event, f"initial_events[{index}]")

    session = open_session(world, agent, fields["environment_id"], fields.get("title"))
    session.metadata, session.budget_cents, session.async_tools = metadata, budget, async_tools == "enabled"
    session.resources, session.vault_ids = mounted, fields.get("vault_ids") or []
    for event in events:
        inbound.accept(world, session, event)
    if events:
        Player(world, session, session.primary).wake()
    return session


def update(world: World, session: Session, body: object) -> None:
    fields = checked(body, "body", {}, {"title": str, "metadata": dict, "budget": dict, "agent": dict})
    if session.archived_at is not None:
        raise ApiError(400, f"Cannot update archived session: {session.id}")
    patched = {**session.metadata, **(fields.get("metadata") or {})}
    metadata = checked_metadata({key: value for key, value in patched.items() if value is not None})
    budget = _changed_budget(session, fields["budget"]) if "budget" in fields else session.budget_cents
    tools = _changed_tools(session, fields["agent"]) if fields.get("agent") else {}

    session.title, session.metadata, session.budget_cents = fields.get("title", session.title), metadata, budget
    session.agent, session.primary.agent = {**session.agent, **tools}, {**session.primary.agent, **tools}
    now = {
        "title": session.title,
        "metadata": metadata,
        "budget": usage.budget_of(session),
        "agent": agent_view(world, session.agent),
    }
    world.write(session, session.primary, {"type": "session.updated", **{key: now[key] for key in fields}})
    if "budget" in fields:
        for thread in turns.paused_by_budget(session):
            Player(world, session, thread).wake()


def _budget_cents(budget: Json | None) -> int | None:
    if budget is None:
        return None
    type_of(checked(budget, "budget", {"type": str, "max_list_cost": dict}), "budget", "limit")
    cost = checked(budget["max_list_cost"], "budget.max_list_cost", {"amount": str, "currency": str})
    one_of(cost["currency"], "budget.max_list_cost.currency", "USD")
    if not cost["amount"].isdecimal() or len(cost["amount"]) > 15 or int(cost["amount"]) == 0:
        raise ApiError(400, "budget.max_list_cost.amount: must be a positive whole number of cents")
    return int(cost["amount"])


def _changed_budget(session: Session, budget: Json | None) -> int | None:
    cents = _budget_cents(budget)
    if cents is not None and session.budget_cents is None:
        raise ApiError(400, "A budget can only be introduced when the session is created", "budget_create_only")
    if cents is not None and cents <= usage.spent_cents(session):
        raise ApiError(400, "The new budget must be above the cost consumed so far", "budget_not_raised")
    return cents


def _changed_tools(session: Session, agent: Json) -> Json:
    _refuse_while_running(session, "update the agent of")
    merged = {**session.agent, **checked(agent, "agent", {}, {"tools": list, "mcp_servers": list})}
    servers = resolve_servers(merged["mcp_servers"])
    return {"mcp_servers": servers, "tools": resolve_tools(merged["tools"], servers)}


def _refuse_while_running(session: Session, action: str) -> None:
    if session.status in ("running", "rescheduling"):
        raise ApiError(400, f"Cannot {action} a running session: interrupt it and wait until it is idle")


def archive(world: World, session: Session, *, force: bool = False) -> None:
    if not force:
        _refuse_while_running(session, "archive")
    if session.archived_at is not None:
        return
    session.status, session.archived_at = "terminated", world.touch(session)
    for thread in session.threads.values():
        thread.timer = None
        thread.open_calls, thread.steps, thread.request = [], [], None
        turns.set_status(world, session, thread, "terminated")
    # This event is streamed, but never listed.
    world.announce(session, session.primary, {"type": "session.status_terminated"})


def delete(world: World, session: Session, *, force: bool = False) -> None:
    if not force:
        _refuse_while_running(session, "delete")
    for thread in session.threads.values():
        world.announce(session, thread, {"type": "session.deleted"})
    for stream in world.streams.of_session(session.id):
        stream.end(cut=False)
    world.remove(session)


def archive_thread(world: World, session: Session, thread: Thread) -> None:
    if not thread.is_child:
        raise ApiError(400, "The primary thread is archived with its session")
    if thread.busy:
        raise ApiError(400, f"Thread {thread.id} must be idle to be archived")
    if thread.archived_at is not None:
        return
    was_blocking = bool(thread.open_calls)
    calls.abandon_calls(world, session, thread)
    thread.steps, thread.owes_reply, thread.archived_at = [], False, world.touch(session)
    if thread.status != "terminated":
        turns.report_status(world, session, thread, "terminated")
    if was_blocking:
        turns.settle_session(world, session)


def resume_all(world: World) -> None:
    """Set the timers again for sessions that were read from a state file."""
    for session in world.sessions.values():
        # The time that the simulator was down is not time at work.
        for stopwatch in (session.active, *(thread.active for thread in session.threads.values())):
            if stopwatch.since is not None:
                stopwatch.total, stopwatch.since = stopwatch.read(session.updated_at), world.clock.now
        for thread in session.threads.values():
            if thread.timer:
                Player(world, session, thread).schedule(1)
        if session.queued:
            inbound.schedule_queue(world, session)
