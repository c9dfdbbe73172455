"""How often each tool was called, failed and was denied, and how long it ran."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from statistics import median
from typing import NamedTuple

from django.db.models import QuerySet, Sum

from dashboard.store.models import CallCount, RequestState, Session
from dashboard.store.sessions.errors import errors_of
from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics.period import Period
from dashboard.trace.events import QUEUED, Category
from dashboard.trace.fields import to_stamp
from dashboard.trace.requests import CUT_SHORT, Kind


@dataclass
class ToolUse:
    name: str
    calls: int = 0
    denied: int = 0
    failed_calls: list[str] = field(default_factory=list)
    """Their ids, oldest first."""
    seconds: list[float] = field(default_factory=list)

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


def calls_by_day(period: Period, scope: Scope) -> dict[tuple[date, str], tuple[int, int, int]]:
    """All calls, the failed and the denied, by day and the session's agent."""
    rows = _counts(period, scope).annotate(day=period.day_number()).values_list("day", "session__agent_name")
    sums, days = rows.annotate(Sum("calls"), Sum("failed"), Sum("denied")), period.days
    return {(days[number], agent): (calls, failed, denied) for number, agent, calls, failed, denied in sums}


def _counts(period: Period, scope: Scope) -> QuerySet[CallCount]:
    return CallCount.objects.filter(scope.condition("session"), quarter__range=period.quarters)


def tools_in_session(session: Session, thread_ids: Collection[str] | None = None) -> list[ToolUse]:
    """Each tool's use by these threads, or by all. Most calls first."""
    events = session.events.filter(is_copy=False)
    uses = events.filter(category=Category.CALL).order_by("position", "pk")
    if thread_ids is not None:
        uses = uses.filter(thread_id__in=thread_ids)
    calls = list(uses.values_list("call_id", "tool_name", "position", "is_denied_by_policy"))
    tools = {name: ToolUse(name) for _, name, _, _ in calls}
    failed = set(errors_of(session.pk).values_list("call_id", flat=True))
    denied = set(session.requests.filter(answer_denies=True).values_list("call_id", flat=True))
    denied.update(call_id for call_id, _, _, by_policy in calls if by_policy)

    untimed = denied | set(session.requests.filter(closure__in=CUT_SHORT).values_list("call_id", flat=True))
    approved = {}
    answered = session.requests.filter(state=RequestState.ANSWERED)
    for call_id, kind, ended_at, here in answered.values_list("call_id", "kind", "ended_at", "answered_here"):
        if kind == Kind.CONFIRMATION and ended_at:
            approved[call_id] = to_stamp(ended_at)
        elif here:
            untimed.add(call_id)  # A person typed this result.
    results = events.filter(category=Category.RESULT, position__lt=QUEUED).order_by("-position")
    finished = dict(results.values_list("call_id", "position"))
    for call_id, name, called, _ in calls:
        tools[name].calls += 1
        tools[name].denied += call_id in denied
        if call_id in failed:
            tools[name].failed_calls.append(call_id)
        if call_id in finished and call_id not in untimed:
            tools[name].seconds.append(max(0, finished[call_id] - approved.get(call_id, called)) / 1e6)
    return sorted(tools.values(), key=lambda tool: (-tool.calls, tool.name))
