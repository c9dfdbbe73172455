"""How often each tool was called, failed and was denied, and how long it ran."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet, Subquery, Sum

from dashboard.store.models import CallCount, Event, RequestState, Session, ToolRequest
from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics.period import Period
from dashboard.trace.events import QUEUED, Category
from dashboard.trace.fields import to_stamp
from dashboard.trace.requests import Kind


class ErrorResult(NamedTuple):
    session_id: str
    call_id: str
    tool_name: str
    called: int
    """The call's position."""
    was_denied: bool


@dataclass
class ToolUse:
    name: str
    calls: int = 0
    denied: int = 0
    failures: list[ErrorResult] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    @property
    def last_failure(self) -> ErrorResult | None:
        return max(self.failures, key=lambda failure: failure.called, default=None)

    @property
    def median_seconds(self) -> float | None:
        return median(self.seconds) if self.seconds else None


class ToolTotals(NamedTuple):
    name: str
    calls: int
    failed: int
    denied: int

    @property
    def failure_rate(self) -> float:
        """Among the calls that were not denied."""
        return self.failed / max(self.calls - self.denied, 1)


def tools_in_period(period: Period, scope: Scope) -> list[ToolTotals]:
    """Most failures first. A failure belongs to the day of its call."""
    rows = _counts(period, scope).values_list("tool_name").annotate(Sum("calls"), Sum("failed"), Sum("denied"))
    return sorted(map(ToolTotals._make, rows), key=lambda tool: (-tool.failed, -tool.failure_rate, tool.name))


def all_tools_in_period(period: Period, scope: Scope) -> ToolTotals:
    sums = _counts(period, scope).aggregate(Sum("calls"), Sum("failed"), Sum("denied"))
    return ToolTotals("", *(total or 0 for total in sums.values()))


def _counts(period: Period, scope: Scope) -> QuerySet[CallCount]:
    return CallCount.objects.filter(scope.condition("session"), quarter__range=period.quarters)


def tools_in_session(session: Session, thread_ids: Collection[str] | None = None) -> list[ToolUse]:
    """Each tool's use by these threads, or by all. Most calls first."""
    events = session.events.filter(is_copy=False)
    calls = {
        call_id: (name, position)
        for call_id, thread_id, name, position in events.filter(category=Category.CALL).values_list(
            "call_id", "thread_id", "tool_name", "position"
        )
        if thread_ids is None or thread_id in thread_ids
    }
    tools = {name: ToolUse(name) for name, _ in calls.values()}
    errors = [error for error in _error_results(events) if error.call_id in calls]
    _count_errors(tools, errors)

    untimed = {error.call_id for error in errors if error.was_denied}
    approved = {}
    answered = session.requests.filter(state=RequestState.ANSWERED)
    for call_id, kind, ended_at, here in answered.values_list("call_id", "kind", "ended_at", "answered_here"):
        if kind == Kind.CONFIRMATION and ended_at:
            approved[call_id] = to_stamp(ended_at)
        elif here:
            untimed.add(call_id)  # A person typed this result.
    results = events.filter(category=Category.RESULT, position__lt=QUEUED).order_by("-position")
    finished = dict(results.values_list("call_id", "position"))
    for call_id, (name, called) in calls.items():
        tools[name].calls += 1
        if call_id in finished and call_id not in untimed:
            tools[name].seconds.append(max(0, finished[call_id] - approved.get(call_id, called)) / 1e6)
    return sorted(tools.values(), key=lambda tool: (-tool.calls, tool.name))


def _count_errors(tools: dict[str, ToolUse], errors: Iterable[ErrorResult]) -> None:
    for error in errors:
        # The call may have been stored since the calls were counted.
        tool = tools.get(error.tool_name) or tools.setdefault(error.tool_name, ToolUse(error.tool_name, calls=1))
        if error.was_denied:
            tool.denied += 1
        else:
            tool.failures.append(error)


def _error_results(events: QuerySet[Event]) -> Iterator[ErrorResult]:
    """One for each call. The API reports a denial as an error result too, so check the call and its answer."""
    call = Event.objects.filter(session=OuterRef("session"), event_id=OuterRef("call_id"))
    answer = ToolRequest.objects.filter(
        session=OuterRef("session"), call_id=OuterRef("call_id"), kind=Kind.CONFIRMATION
    )
    results = events.filter(is_error=True, category=Category.RESULT, is_copy=False).annotate(
        tool=Subquery(call.values("tool_name")[:1]),
        called=Subquery(call.values("position")[:1]),
        was_denied=Exists(answer.filter(answer_denies=True)) | Exists(call.filter(is_denied_by_policy=True)),
    )
    rows = set(results.values_list("session", "call_id", "tool", "called", "was_denied"))
    return (error for error in map(ErrorResult._make, rows) if error.called is not None)
