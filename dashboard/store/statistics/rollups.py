"""Keeps `Spending` and `CallCount` up with the sessions that changed. It counts before it takes the write lock."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, F, Q

from dashboard.runtime.grouping import group_by
from dashboard.store.database.changes import Changes, changed_rows, rows_of_calls
from dashboard.store.database.prepared import Prepared, insert, slots
from dashboard.store.models import CallCount, CallOutcome, Credit, Event, Session, Spending, Thread, ToolCall
from dashboard.store.models.derived import QUARTER
from dashboard.store.sessions.costs import thread_costs
from dashboard.store.statistics.spending import rises, total_in, usage_reports
from dashboard.trace.costs import split_cost
from dashboard.trace.events import PRIMARY, QUEUED
from dashboard.trace.fields import Json, to_stamp

_CALLS_PER_READ = 500


class _Spent(NamedTuple):
    quarter: int
    agent_name: str
    cents: int


_SESSIONS = Prepared(
    lambda: Session.objects.filter(pk__in=slots("ids")).only("agent_name", "active_at", "cost_cents"),
)
_REPORTS = Prepared(
    lambda: usage_reports().filter(session_id__in=slots("ids")).values_list("session_id", "position", "pk", "raw")
)
_SPENT = Prepared(
    lambda: Spending.objects.filter(session_id__in=slots("ids")).values_list("session_id", "credit", *_Spent._fields)
)


@dataclass(frozen=True)
class Recount:
    changes: Changes
    spending: Mapping[str, list[Json]]
    """All the rows of each session whose spending may have changed."""
    recounted_from: Mapping[int, list[str]]
    """Sessions, by the first quarter in which one of their calls changed."""
    call_counts: list[Json]

    @classmethod
    def of(cls, changes: Changes, calls: Collection[tuple[str, str]]) -> "Recount":
        """`calls` are the sessions' and calls' ids of the `ToolCall` rows that these changes rewrote."""
        recounted_from = _first_quarters(changes, calls)
        counts = [row for quarter, ids in recounted_from.items() for row in _call_counts(ids, quarter)]
        return cls(changes, _spending(changes), recounted_from, counts)

    def save(self, locked_ids: Collection[str]) -> None:
        """Call it in the transaction that marks their changes as done. Skips what another process has done since."""
        locked = Session.objects.filter(pk__in=locked_ids)
        due = {key for key, done in locked.values_list("pk", "derived_change") if done == self.changes[key][0]}
        respent = due & self.spending.keys()
        Spending.objects.filter(session_id__in=respent).delete()
        insert(Spending, (row for key in respent for row in self.spending[key]))
        for quarter, session_ids in self.recounted_from.items():
            CallCount.objects.filter(session_id__in=due.intersection(session_ids), quarter__gte=quarter).delete()
        insert(CallCount, (row for row in self.call_counts if row["session_id"] in due))


def _first_quarters(changes: Changes, calls: Collection[tuple[str, str]]) -> dict[int, list[str]]:
    first = {key: 0 for key, (was, _) in changes.items() if not was}
    later = [call for call in calls if call[0] not in first]
    for start in range(0, len(later), _CALLS_PER_READ):
        for key, position in rows_of_calls(Event, later[start : start + _CALLS_PER_READ], ("session_id", "position")):
            first[key] = min(position, first.get(key, position))
    return group_by(first, lambda key: first[key] // QUARTER)


def _call_counts(session_ids: Collection[str], first_quarter: int) -> list[Json]:
    calls = ToolCall.objects.filter(session_id__in=session_ids, position__range=(first_quarter * QUARTER, QUEUED - 1))
    counts = calls.values("session_id", "tool_name", quarter=F("position") / QUARTER).annotate(
        calls=Count("*"),
        failed=Count("pk", filter=Q(outcome=CallOutcome.FAILED)),
        denied=Count("pk", filter=Q(outcome=CallOutcome.DENIED)),
    )
    return [dict(row) for row in counts]


def _spending(changes: Changes) -> dict[str, list[Json]]:
    last_reports: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for key, position, _, raw in sorted(_REPORTS.rows(ids=changes)):
        last_reports[key][position // QUARTER] = raw
    stored = defaultdict(list)
    for key, credit, *values in sorted(_SPENT.rows(ids=changes)):
        if credit == Credit.SESSION:
            stored[key].append(_Spent(*values))
    # Splitting a cost among threads is the slow part, so it is done only when it can come out differently.
    to_split = {key for (key,) in changed_rows(Thread, changes, ("session_id",), "TRUE")}
    to_split |= {key for key, (was, _) in changes.items() if not was}

    altered = {}
    for session in _SESSIONS.models(ids=changes):
        totals = {quarter: total_in(raw) for quarter, raw in last_reports[session.id].items()}
        by_quarter = rises(totals, session.cost_cents, to_stamp(session.active_at) // QUARTER)
        whole = [_Spent(quarter, session.agent_name, cents) for quarter, cents in by_quarter]
        if whole != stored[session.id] or (whole and session.id in to_split):
            altered[session] = whole
    threads = group_by(Thread.objects.filter(session__in=altered).defer("raw"), lambda thread: thread.session_id)
    return {
        session.id: [
            {"session_id": session.id, "credit": credit.value, **spent._asdict()}
            for credit, rows in ((Credit.SESSION, whole), (Credit.THREAD, _split(session, threads[session.id], whole)))
            for spent in rows
        ]
        for session, whole in altered.items()
    }


def _split(session: Session, threads: list[Thread], whole: list[_Spent]) -> Iterator[_Spent]:
    """Shares out each quarter by what each agent has left, so that both the quarters and the agents add up."""
    names = {thread.key: thread.agent_name for thread in threads} | {PRIMARY: session.agent_name}
    if len(names) == 1 or not whole:
        yield from whole
        return
    left: Counter[str] = Counter()
    for key, cost in thread_costs(session, threads).items():
        left[names[key]] += cost.cents
    for quarter, _, cents in whole:
        for name, part in split_cost(cents, {}, left).items():
            if part.cents:
                left[name] -= part.cents
                yield _Spent(quarter, name, part.cents)
