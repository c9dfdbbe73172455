"""Works out the state of a session and of each of its threads, which depend on each other."""

from collections import Counter
from collections.abc import Collection, Sequence

from dashboard.store.models import Session, Thread
from dashboard.store.models.sessions import SessionOrThread
from dashboard.trace import status
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import to_stamp
from dashboard.trace.status import AT_WORK, INTERRUPTED, State, Status


def derive_states(session: Session, threads: Collection[Thread], waiting: Counter[str]) -> None:
    """Sets `status`, `waiting` and `state` on each. `waiting` counts the inbox's requests by `Thread.key`."""
    for thread in threads:
        thread.status = status.thread_status(
            thread.reported_status, thread.status_stamp, session.reported_status, session.rested_stamp
        )
        thread.waiting = waiting[thread.key]
    session.status = status.session_status(session.reported_status, any(each.status in status.BUSY for each in threads))
    session.waiting = waiting.total()
    state = status.state(
        session.status,
        session_stop_reason(session, threads),
        waiting=session.waiting,
        archived=session.archived_at is not None,
        deleted=session.deleted_at is not None,
        open_runs=session.open_runs,
    )
    session.state = _possible_in(session, state)
    interrupts = session.interrupts
    for thread in threads:
        if thread.is_child:
            reason = _stop_reason(thread, interrupts)
        else:
            reason = _coordinator_stop_reason(thread, session, threads)
        state = status.state(thread.status, reason, waiting=thread.waiting, archived=False)
        thread.state = _possible_in(session, state)


def coordinator_state(session: Session, threads: Sequence[Thread]) -> State:
    """The session's own state stands in until the coordinator's thread is listed."""
    return State(next((thread for thread in reversed(threads) if not thread.is_child), session).state)


def session_stop_reason(session: Session, threads: Collection[Thread]) -> str:
    """The API's reason, unless an interrupt ended the coordinator's last turn or the work that it waited for."""
    if session.stop_reason != "end_turn" or not session.interrupts:
        return session.stop_reason
    own = next((thread for thread in threads if not thread.is_child), session)
    was_interrupted = _coordinator_stop_reason(own, session, threads) == INTERRUPTED
    return INTERRUPTED if was_interrupted else session.stop_reason


def _possible_in(session: Session, state: State) -> State:
    """Nothing works or waits in a session that has ended, or in one that was read from a file."""
    if state not in AT_WORK:
        return state
    if session.status == Status.TERMINATED and not session.waiting:
        return State.ENDED
    return State.IDLE if session.imported else state


def _coordinator_stop_reason(own: SessionOrThread, session: Session, threads: Collection[Thread]) -> str:
    interrupts = session.interrupts
    later = {
        _stop_reason(thread, interrupts)
        for thread in threads
        if thread.is_child and thread.stop_stamp >= own.stop_stamp
    }
    are_at_work = any(
        thread.status in status.BUSY
        or (thread.stop_reason == "requires_action" and thread.stop_stamp > session.rested_stamp)
        for thread in threads
    )
    return status.coordinator_stop_reason(
        _stop_reason(own, interrupts),
        _stop_reason(session, interrupts),
        others_at_work=are_at_work or bool(session.waiting or session.open_runs),
        others_interrupted=INTERRUPTED in later,
    )


def _stop_reason(row: SessionOrThread, interrupts: dict[str, list[int]]) -> str:
    """A turn that an interrupt fell into did not finish. A workflow's threads ignore interrupts."""
    if not interrupts or row.stop_reason != "end_turn":
        return row.stop_reason
    stamps = interrupts.get(PRIMARY, [])
    if isinstance(row, Thread):
        stamps = [] if row.workflow_run_id else stamps + interrupts.get(row.thread_id, [])
    began = row.resumed_stamp or to_stamp(row.created_at)
    return INTERRUPTED if any(began < stamp <= row.stop_stamp for stamp in stamps) else row.stop_reason
