"""Which tool calls wait for us, and how each wait ended.

The answer depends on which events are known and on their stamps, never on the order in which they arrived.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from dashboard.trace.events import PRIMARY, QUEUED, Category, Event
from dashboard.trace.status import GAVE_UP

CUSTOM_CALL = "agent.custom_tool_use"
ENDING_TYPES = frozenset(
    {
        "user.interrupt",
        "session.deleted",
        "session.status_idle",
        "session.status_terminated",
        "session.thread_status_idle",
        "session.thread_status_terminated",
    }
)


class Kind(StrEnum):
    CONFIRMATION = "confirmation"
    RESULT = "result"


class Closure(StrEnum):
    """Why a call stopped waiting without an answer."""

    RESULT = "result"
    INTERRUPTED = "interrupted"
    MOVED_ON = "moved_on"
    THREAD_ENDED = "thread_ended"
    SESSION_ENDED = "session_ended"
    DELETED = "deleted"


@dataclass(frozen=True)
class Wait:
    """One wait of one call. It is open while it has neither an answer nor a closure."""

    kind: Kind
    call: Event
    since: int | None
    answers: Sequence[Event] = ()
    """Every copy of every answer, the one that counted first."""
    closure: Closure | None = None
    until: int | None = None


def may_wait(call: Event) -> bool:
    """False for the many calls that run, or are refused, with no help from us."""
    permission = call.data.get("evaluated_permission")
    return permission in ("ask", None) or (permission == "allow" and call.type == CUSTOM_CALL)


def waits(events: Sequence[Event], statuses: Sequence[Event]) -> list[Wait]:
    """The waits of one call, given the events that carry its id and the session's status events.

    A custom tool that asks waits twice: for a confirmation, then for its result.
    """
    events = sorted(events, key=order)
    copies = sorted((e for e in events if e.category is Category.CALL), key=lambda e: e.log)
    if not copies or not may_wait(call := copies[0]):
        return []
    confirmations = [e for e in events if e.category is Category.CONFIRMATION]
    results = [e for e in events if e.category is Category.RESULT]
    supplied = [e for e in results if e.type == "user.custom_tool_result"]
    closures = [(e.stamp or QUEUED, Closure.RESULT) for e in results]
    endings = [ending for copy in copies for ending in _endings(copy, statuses)]

    permission = call.data.get("evaluated_permission")
    if permission is None and not any(call.id in status.blocking_calls for status in statuses):
        return []
    if call.type == CUSTOM_CALL and permission != "ask":
        return [_wait(Kind.RESULT, call, call.stamp, supplied, closures + endings)]

    confirmation = _wait(Kind.CONFIRMATION, call, call.stamp, confirmations, closures + endings)
    approvals = [e for e in confirmations if e.data.get("result") == "allow"]
    if call.type != CUSTOM_CALL or not approvals:
        return [confirmation]
    if confirmation.answers and confirmations[0] is approvals[0]:
        return [confirmation, _wait(Kind.RESULT, call, confirmation.until, supplied, closures + endings)]
    # The approval came too late. Until that was known it may have opened the second wait, which must not stay open.
    closure = confirmation.closure or Closure.MOVED_ON
    return [confirmation, Wait(Kind.RESULT, call, confirmation.until, closure=closure, until=confirmation.until)]


def _wait(kind: Kind, call: Event, since: int | None, answers: list[Event], ends: list[tuple[int, Closure]]) -> Wait:
    closed_at, closure = min(ends, default=(QUEUED, None))
    # The API logs an answer that came too late, though nothing runs. One that is still queued is taken as in time.
    if answers and (answers[0].stamp or 0) <= closed_at:
        return Wait(kind, call, since, answers=answers, until=answers[0].stamp)
    return Wait(kind, call, since, closure=closure, until=None if closed_at == QUEUED else closed_at)


def _endings(call: Event, statuses: Sequence[Event]) -> Iterator[tuple[int, Closure]]:
    for status in statuses:
        if call.stamp and status.stamp and status.stamp > call.stamp and (closure := _closure(call, status)):
            yield status.stamp, closure


def _closure(call: Event, status: Event) -> Closure | None:
    if status.stop_reason == GAVE_UP:
        return None
    if status.type == "user.interrupt":
        # Workflow threads ignore interrupts, so a subagent's call ends only with its own thread's event.
        return Closure.INTERRUPTED if call.thread_id == status.thread_id == PRIMARY else None
    if status.thread_id == PRIMARY:
        if status.type == "session.status_idle":
            return None if status.stop_reason in ("requires_action", "") else Closure.MOVED_ON
        return {"session.status_terminated": Closure.SESSION_ENDED, "session.deleted": Closure.DELETED}.get(status.type)
    if status.thread_id != call.thread_id:
        return None
    if status.type.endswith("_terminated"):
        return Closure.THREAD_ENDED
    # The preview's idle event gives no reason, so it says nothing about what the thread waits for.
    if not status.type.endswith("_idle") or not status.stop_reason:
        return None
    if status.stop_reason == "requires_action":
        # Nothing promises that a call has the same id in both logs, so only its own log's list can rule it out.
        left_out = status.log == call.log and status.blocking_calls and call.id not in status.blocking_calls
        return Closure.MOVED_ON if left_out else None
    return Closure.MOVED_ON


def order(event: Event) -> tuple[int, str]:
    return event.stamp or QUEUED, event.log
