"""What accepted user events do: messages, interrupts, confirmations and results."""

from dashboard.simulator.scenarios.interpreter import Player
from dashboard.simulator.state import turns
from dashboard.simulator.state.admission import REPLIES, call_id_of, check_batch, check_shape
from dashboard.simulator.state.model import Call, Session, Thread
from dashboard.simulator.state.world import World, with_call_ids
from dashboard.simulator.wire import Json, new_id

QUEUE_SECONDS = 0.1


def receive(world: World, session: Session, events: list[Json]) -> list[Json]:
    """Take the events of one request, and return their echoes."""
    for index, event in enumerate(events):
        check_shape(world, event, f"events[{index}]")
    session_ids = {own: shared for shared, own in session.child_ids.items()}
    events = [with_call_ids(event, session_ids) for event in events]
    check_batch(world, session, events)
    for event in events:
        if event["type"] in REPLIES:
            world.replies.setdefault((session.id, call_id_of(event)), []).append(event)
    return [echo for event in events if (echo := accept(world, session, event))]


def accept(world: World, session: Session, sent: Json) -> Json | None:
    """Apply one event. There is no echo for a repeated answer, or for an interrupt at the budget limit."""
    event = {key: value for key, value in sent.items() if value is not None} | {"id": new_id("sevt")}
    if event["type"] in REPLIES:
        call = session.calls[call_id_of(event)]
        thread = session.threads[call.thread_id]
        if thread.is_child:
            event["session_thread_id"] = thread.id
        if event["type"] != "user.tool_confirmation":
            return None if call.result or not call.needs else _take_result(world, session, thread, call, event)
        if call.confirmation:
            return None
        call.confirmation = event
    elif event["type"] == "user.interrupt" and _only_budget_holds(session):
        return None
    world.enqueue(session, event)
    schedule_queue(world, session)
    return event


def schedule_queue(world: World, session: Session) -> None:
    world.clock.after(QUEUE_SECONDS, lambda: _process_queue(world, session))


def _only_budget_holds(session: Session) -> bool:
    return bool(turns.paused_by_budget(session)) and not session.busy and not session.blockers()


def _process_queue(world: World, session: Session) -> None:
    if session.id not in world.sessions or session.archived_at is not None:
        return
    for thread in list(session.threads.values()):
        _process_confirmations(world, session, thread)
    for event in [event for event in session.queued if event["type"] == "user.interrupt"]:
        _interrupt(world, session, event)
    if any(event["type"] == "user.message" for event in session.queued):
        primary = Player(world, session, session.primary)
        if session.primary.busy and not session.primary.timer:
            primary.schedule(0)  # Set running by hand, it has no step coming that would read the message.
        primary.wake_if_free()


def _process_confirmations(world: World, session: Session, thread: Thread) -> None:
    """A thread takes its confirmations in the order of its calls, so a later one waits for an earlier."""
    ready = []
    for call in [session.calls[call_id] for call_id in thread.open_calls]:
        if call.needs == "confirmation":
            if call.confirmation is None:
                break
            ready.append((call, call.confirmation))
    if not ready:
        return
    # A child's answer passes through the idle coordinator, whose return to idle still lists the answered call.
    relayed = thread.is_child and not session.primary.busy
    if relayed:
        turns.start(world, session, session.primary)
    late = world.quirks.stamp_answers_late
    for _, confirmation in ready:
        if late:
            _postpone_stamp(session, thread, confirmation)
        else:
            world.dequeue(session, confirmation)
    if relayed:
        out_of_budget = session.primary.stop_reason == "budget_reached"
        turns.stop(world, session, session.primary, "budget_reached" if out_of_budget else "end_turn")
    for call, confirmation in ready:
        if not late:
            turns.copy_to_child(world, session, thread, confirmation)
        call.needs = "result" if call.kind == "custom" and confirmation["result"] == "allow" else None
    _go_on(world, session, thread)


def _take_result(world: World, session: Session, thread: Thread, call: Call, event: Json) -> Json:
    if call.confirmation in session.queued:
        world.dequeue(session, call.confirmation)
        turns.copy_to_child(world, session, thread, call.confirmation)
    call.needs, call.result = None, event
    if world.quirks.stamp_answers_late:
        world.enqueue(session, echo := event)
        _postpone_stamp(session, thread, event)
    else:
        echo = world.append(session, session.primary, event)
        turns.copy_to_child(world, session, thread, event)
    _go_on(world, session, thread)
    schedule_queue(world, session)
    return echo


def _postpone_stamp(session: Session, thread: Thread, answer: Json) -> None:
    session.queued.remove(answer)
    session.unstamped.setdefault(thread.id, []).append(answer)


def _go_on(world: World, session: Session, thread: Thread) -> None:
    if session.blockers(thread):
        turns.stop(world, session, thread)
    else:
        Player(world, session, thread).resume_after_answers()


def _interrupt(world: World, session: Session, event: Json) -> None:
    named = event.get("session_thread_id")
    threads = [session.threads[named]] if named else list(session.threads.values())
    active = [thread for thread in threads if thread.busy or thread.open_calls]
    for thread in threads:
        Player(world, session, thread).halt()
    world.dequeue(session, event)
    for thread in active:
        turns.stop(world, session, thread, settle=False)
    if active:
        turns.settle_session(world, session)
