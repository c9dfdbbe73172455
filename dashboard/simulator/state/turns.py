"""Threads starting, stopping and messaging each other, and the status events that go with it."""

from dashboard.simulator.state import usage
from dashboard.simulator.state.model import Session, Thread
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import Json, new_id, text_blocks, text_of

STATUS_AFTER = {"running": "running", "idle": "idle", "rescheduled": "rescheduling", "terminated": "terminated"}


def set_status(world: World, session: Session, thread: Thread, status: str) -> None:
    """Change a thread's status with no event. The session runs while any of its threads does."""
    thread.status = status
    thread.active.set_running(thread.busy, world.clock.now)
    if session.status != "terminated":
        statuses = {each.status for each in session.threads.values()}
        session.status = next((each for each in ("running", "rescheduling") if each in statuses), "idle")
    session.active.set_running(session.busy, world.clock.now)
    thread.updated_at = max(thread.updated_at, world.clock.now)
    world.mark_changed(session)


def report_status(world: World, session: Session, thread: Thread, change: str, **fields: Json) -> None:
    set_status(world, session, thread, STATUS_AFTER[change])
    event = {"type": f"session.thread_status_{change}", "session_thread_id": thread.id, "agent_name": thread.name}
    world.write(session, thread, {**event, **fields}, cross_post=True)


def report_session(world: World, session: Session, change: str, **fields: Json) -> None:
    session.announced = change
    world.write(session, session.primary, {"type": f"session.status_{change}", **fields})


def start(world: World, session: Session, thread: Thread, *, quietly: bool = False) -> None:
    """Set a thread running. `quietly` leaves the session's last status event as it is, even if that says idle."""
    if thread.status == "running":
        return
    if session.announced != "running" and not quietly:
        report_session(world, session, "running")
    report_status(world, session, thread, "running")


def stop(world: World, session: Session, thread: Thread, reason: str = "end_turn", *, settle: bool = True) -> None:
    """Set a thread idle, and with `settle` the session too if nothing else runs."""
    stop_reason = _stop_reason(session.blockers(thread), reason)
    thread.stop_reason = stop_reason["type"]
    alone = [each for each in session.threads.values() if each.busy] == [thread]
    if world.quirks.idle_early and thread.is_child and alone and session.blockers(thread):
        report_session(world, session, "idle", stop_reason={"type": "end_turn"})
    report_status(world, session, thread, "idle", stop_reason=stop_reason)
    if settle and not session.busy:
        settle_session(world, session)
    elif settle and thread.is_child:
        _report_usage(world, session)
    stamp_late_answers(world, session, thread)


def stamp_late_answers(world: World, session: Session, thread: Thread) -> None:
    for answer in session.unstamped.pop(thread.id, []):
        world.append(session, session.primary, answer)
        copy_to_child(world, session, thread, answer)


def copy_to_child(world: World, session: Session, thread: Thread, reply: Json) -> None:
    """The child's log has the same answer under another id, and without the thread id."""
    if thread.is_child:
        world.write(session, thread, {k: v for k, v in reply.items() if k not in ("id", "session_thread_id")})


def settle_session(world: World, session: Session) -> None:
    if session.busy:
        return
    reason = "retries_exhausted" if session.primary.stop_reason == "retries_exhausted" else "end_turn"
    _report_usage(world, session)
    stop_reason = _stop_reason(session.blockers(), "budget_reached" if paused_by_budget(session) else reason)
    report_session(world, session, "idle", stop_reason=stop_reason)


def paused_by_budget(session: Session) -> list[Thread]:
    return [each for each in session.threads.values() if each.status == "idle" and each.stop_reason == "budget_reached"]


def _stop_reason(blockers: list[str], otherwise: str) -> Json:
    return {"type": "requires_action", "event_ids": blockers} if blockers else {"type": otherwise}


def _report_usage(world: World, session: Session) -> None:
    event: Json = {"type": "session.usage", "usage": usage.session_usage(session)}
    if budget := usage.budget_of(session):
        event["budget"] = budget
    world.write(session, session.primary, event)


def create_child(world: World, session: Session, agent: Json) -> Thread:
    now = world.clock.now
    child = Thread(new_id("sthr"), agent, session.primary.id, now, now)
    session.threads[child.id] = child
    event = {"type": "session.thread_created", "session_thread_id": child.id, "agent_name": child.name}
    world.write(session, session.primary, {**event, "workflow_run_id": None})
    return child


def send_message(world: World, session: Session, sender: Thread, receiver: Thread, text: str) -> None:
    event = {"type": "agent.thread_message_sent", "to_session_thread_id": receiver.id, "content": text_blocks(text)}
    if receiver.is_child:
        event["to_agent_name"] = receiver.name
    world.write(session, sender, event)
    deliver(sender, receiver, text)


def deliver(sender: Thread, receiver: Thread, text: str) -> None:
    event: Json = {"type": "agent.thread_message_received", "from_session_thread_id": sender.id}
    if sender.is_child:
        event["from_agent_name"] = sender.name
    receiver.inbox.append({**event, "content": text_blocks(text)})


def read_inbox(world: World, session: Session, thread: Thread) -> None:
    for event in thread.inbox:
        world.write(session, thread, event)
        if "from_agent_name" in event:
            reply = f"**{event['from_agent_name']}:** {text_of(event['content'])}"
            thread.variables["replies"] = f"{thread.variables.get('replies', '')}\n\n{reply}".strip()
    thread.inbox.clear()


def track_status(world: World, session: Session, log_owner: Thread, event: Json) -> None:
    """Keep the session and thread objects in step with a status event that was written by hand."""
    kind = str(event.get("type")).replace("session.thread_idle", "session.thread_status_idle")
    family, _, change = kind.rpartition("_")
    if change not in STATUS_AFTER or family not in ("session.status", "session.thread_status"):
        return
    about_thread = family == "session.thread_status"
    subject = session.threads.get(str(event.get("session_thread_id", log_owner.id))) if about_thread else log_owner
    if subject is None:
        return
    if change == "idle":
        reason = event.get("stop_reason")
        subject.stop_reason = str(reason.get("type")) if isinstance(reason, dict) else "end_turn"
    if about_thread or subject.is_child or change in ("idle", "terminated"):
        set_status(world, session, subject, STATUS_AFTER[change])
    if not about_thread and not subject.is_child:
        session.announced, session.status = change, STATUS_AFTER[change]
