"""Which tool calls wait for us, and how each wait ended.

The answer depends on which events are known and on their stamps, never on the order in which they arrived.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from dashboard.trace.events import PRIMARY, QUEUED, Category, Event
from dashboard.trace.status import GAVE_UP

CUSTOM_CALL = "agent.custom_tool_use"
STATUS_TYPES = frozenset(
    {
        "user.interrupt",
        "session.deleted",
        "session.status_idle",
        "session.status_running",
        "session.status_terminated",
        "session.thread_status_idle",
        "session.thread_status_running",
        "session.thread_status_terminated",
    }
)
"""The status events that `waits` reads."""

MAX_CANCELLATION_LAG = 2_000_000
"""In microseconds. The API first ends a cancelled call with an error result, and then logs the interrupt."""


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


UNEXPLAINED = (Closure.RESULT, Closure.MOVED_ON)
"""Nothing cancelled the call, so its answer may yet be logged, or an idle event may list it again."""
CUT_SHORT = tuple(closure for closure in Closure if closure is not Closure.RESULT)
"""The call never ran, so an error result of it reports no failure."""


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
    """False for the many calls that run, or are refused, with no help from us. An unknown permission waits."""
    permission = call.data.get("evaluated_permission")
    return permission != "deny" and (permission != "allow" or call.type == CUSTOM_CALL)


def waits(events: Sequence[Event], statuses: Sequence[Event]) -> list[Wait]:
    """The waits of one call, given its copies and replies, and the session's status events.

    A custom tool that asks waits twice: for a confirmation, then for its result.
    """
    copies = sorted((e for e in events if e.category is Category.CALL), key=lambda e: e.log)
    if not copies or not may_wait(call := copies[0]):
        return []
    history = _CallHistory(copies, events, statuses)
    permission, is_custom = call.data.get("evaluated_permission"), call.type == CUSTOM_CALL
    is_cross_posted = call.log == PRIMARY != call.thread_id
    if permission is None and not history.listings and not (is_custom and is_cross_posted):
        return []
    if is_custom and permission in (None, "allow"):
        return [history.wait_for_result(call.stamp)]

    confirmation = history.wait_for_confirmation()
    if not (is_custom and confirmation.answers and _allows(confirmation.answers[0])):
        return [confirmation]
    result = history.wait_for_result(confirmation.until)
    ended_before_approval = result.closure and result.until == confirmation.until
    return [confirmation] if ended_before_approval else [confirmation, result]


def order(event: Event) -> tuple[int, str]:
    return _stamp(event), event.log


class _End(NamedTuple):
    stamp: int
    closure: Closure


class _CallHistory:
    """What the logs say of one call. It follows the official SDK's `SessionView` in which calls wait."""

    def __init__(self, copies: Sequence[Event], events: Sequence[Event], statuses: Sequence[Event]) -> None:
        self._copies, self._call = copies, copies[0]
        self._ids = {copy.id for copy in copies}
        self._confirmations = sorted((e for e in events if e.category is Category.CONFIRMATION), key=order)
        self._results = sorted((e for e in events if e.category is Category.RESULT), key=order)
        self._statuses = [status for status in statuses if status.stamp]
        self.listings = [status for status in statuses if not self._ids.isdisjoint(status.blocking_calls)]

    def wait_for_confirmation(self) -> Wait:
        """Some servers timestamp an answer only when the turn ends, so a late one may still have counted."""
        answers = self._confirmations
        if answers:
            first = answers[0]
            after_cancellation = self._cancellation and _stamp(first) > self._cancellation.stamp
            denied_after_run = not _allows(first) and self._succeeded_before(_stamp(first))
            answers = [] if after_cancellation or denied_after_run else answers
        return self._wait(Kind.CONFIRMATION, self._call.stamp, answers)

    def wait_for_result(self, since: int | None) -> Wait:
        """A cancelled call's result is either the server's own error or a client's that came too late."""
        supplied = [result for result in self._results if result.type == "user.custom_tool_result"]
        return self._wait(Kind.RESULT, since, [] if self._cancellation else supplied)

    def _wait(self, kind: Kind, since: int | None, answers: Sequence[Event]) -> Wait:
        stamp = min(self._end.stamp if self._end else QUEUED, _stamp(answers[0]) if answers else QUEUED)
        until = None if stamp == QUEUED else stamp
        if answers or self._end is None:
            return Wait(kind, self._call, since, answers=answers, until=until)
        return Wait(kind, self._call, since, closure=(self._cancellation or self._end).closure, until=until)

    @cached_property
    def _end(self) -> _End | None:
        """The first event, other than a confirmation, after which the call no longer waits."""
        ends = [_End(_stamp(result), Closure.RESULT) for result in self._results]
        for copy in self._copies:
            for status in self._statuses_between(copy.stamp or QUEUED, QUEUED):
                if (closure := self._closure(status, copy.log)) and not self._is_listed_again(status, closure):
                    ends.append(_End(_stamp(status), closure))
        return min(ends, default=None)

    def _closure(self, status: Event, log: str) -> Closure | None:
        thread_id = self._call.thread_id
        if status.type == "user.interrupt":
            # Workflow threads ignore interrupts, so a subagent's call ends only with its own thread's event.
            return Closure.INTERRUPTED if thread_id == status.thread_id == PRIMARY else None
        # The preview's idle event gives no reason, so it says nothing about what the thread waits for.
        if status.thread_id not in (PRIMARY, thread_id) or status.stop_reason in (GAVE_UP, ""):
            return self._cancelled_by(status)
        if status.stop_reason != "requires_action":
            return None if status.thread_id == PRIMARY and "thread" in status.type else Closure.MOVED_ON
        # A call can have another id in each log, so only the list in a copy's own log can rule it out.
        is_own_list = status.thread_id != PRIMARY and status.log == log and status.blocking_calls
        return Closure.MOVED_ON if is_own_list and self._ids.isdisjoint(status.blocking_calls) else None

    def _cancelled_by(self, status: Event) -> Closure | None:
        if status.thread_id not in (PRIMARY, self._call.thread_id):
            return None
        if status.type == "user.interrupt":
            return Closure.INTERRUPTED
        if status.thread_id != PRIMARY:
            return Closure.THREAD_ENDED if status.type.endswith("_terminated") else None
        return {"session.status_terminated": Closure.SESSION_ENDED, "session.deleted": Closure.DELETED}.get(status.type)

    def _is_listed_again(self, status: Event, closure: Closure) -> bool:
        """The session can go idle too early. Its list can also be outdated, so it never overrules a thread's event."""
        if closure not in (Closure.MOVED_ON, Closure.THREAD_ENDED):
            return False
        later = (listing for listing in self.listings if (listing.stamp or 0) > _stamp(status))
        return any(status.thread_id == PRIMARY or listing.thread_id != PRIMARY for listing in later)

    @cached_property
    def _cancellation(self) -> _End | None:
        """The interrupt or termination that ended the call while it still waited."""
        if self._end is None:
            return None
        end = self._end.stamp
        last_waited = max([self._call.stamp or 0, *(_stamp(e) for e in self.listings if _stamp(e) < end)])
        nearby = self._statuses_between(last_waited, end + MAX_CANCELLATION_LAG)
        first = min((_End(_stamp(e), closure) for e in nearby if (closure := self._cancelled_by(e))), default=None)
        if first is None or self._succeeded_before(first.stamp):
            return None
        resumed = any(
            status.type.endswith("_running") and status.thread_id == self._call.thread_id
            for status in self._statuses_between(last_waited, first.stamp)
        )
        # After an answer the thread runs again, or an idle event lists the calls that are left.
        others_left = any(status.blocking_calls for status in self._statuses_between(end, first.stamp))
        was_answered = others_left or (resumed and (self._results or end < first.stamp))
        return None if was_answered else first

    def _succeeded_before(self, stamp: int) -> bool:
        return any(not result.is_error and _stamp(result) < stamp for result in self._results)

    def _statuses_between(self, after: int, before: int) -> list[Event]:
        return [status for status in self._statuses if after < _stamp(status) < before]


def _allows(confirmation: Event) -> bool:
    return confirmation.data.get("result") == "allow"


def _stamp(event: Event) -> int:
    return event.stamp or QUEUED
