"""When money was spent. The API reports only running totals, so spending is the difference between two of them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

from django.db.models import QuerySet

from dashboard.store.models import Event, Session
from dashboard.store.sessions.scope import EVERYWHERE, Scope
from dashboard.store.statistics.period import Period
from dashboard.trace.events import PRIMARY, Category
from dashboard.trace.fields import cents, from_stamp, mapping, to_stamp


@dataclass
class AgentSpending:
    name: str
    sessions: int = 0
    by_day: Counter[date] = field(default_factory=Counter)

    @property
    def cents(self) -> int:
        return self.by_day.total()


@dataclass(frozen=True)
class CostSample:
    """A session's cost so far."""

    at: datetime
    cents: int


def spending_by_agent(period: Period, scope: Scope = EVERYWHERE) -> list[AgentSpending]:
    """The agents whose sessions were open in the period, most expensive first."""
    overlapping = Session.objects.filter(scope.condition(), active_at__gte=period.start, created_at__lte=period.end)
    sessions = list(overlapping.values_list("pk", "agent_name", "created_at", "active_at", "cost_cents"))
    day_of = period.day_of
    # A session that began and ended on one day spent everything on it, and most do.
    longer = {pk: created for pk, _, created, active, cost in sessions if cost and day_of(created) != day_of(active)}
    closing = _closing_totals(longer, period)

    agents: dict[str, AgentSpending] = {}
    for pk, name, _, active_at, cost in sessions:
        agent = agents.get(name) or agents.setdefault(name, AgentSpending(name))
        agent.sessions += 1
        for day, spent in daily_spending(closing.get(pk, {}), cost, day_of(active_at)):
            if period.first <= day <= period.last:
                agent.by_day[day] += spent
    return sorted(agents.values(), key=lambda agent: (-agent.cents, agent.name))


def daily_spending(closing: Mapping[date, int], cost: int, last_day: date) -> Iterator[tuple[date, int]]:
    """Splits `cost` by the total at each day's close. What no total explains goes to the last day."""
    counted = 0
    for day, total in sorted({**closing, last_day: cost}.items()):
        if (spent := min(total, cost) - counted) > 0:
            counted += spent
            yield day, spent


def cost_history(session: Session) -> list[CostSample]:
    """Each rise of the session's cost, ending at the figure that the session itself has."""
    reports = _reports().filter(session=session, category=Category.SPAN).order_by("position", "pk")
    samples, reached = [], 0
    for position, raw in reports.values_list("position", "raw"):
        if (total := _total(raw)) > reached:
            samples.append(CostSample(from_stamp(position), total))
            reached = total
    if session.cost_cents > reached:
        samples.append(CostSample(session.active_at, session.cost_cents))
    return samples


def _closing_totals(created: Mapping[str, datetime], period: Period) -> dict[str, dict[date, int]]:
    if not created:
        return {}
    reports = _reports().filter(position__range=(to_stamp(min(created.values())), to_stamp(period.end)))
    rows = reports.order_by("position").values_list("session", "position", "raw")
    last = {
        (session_id, period.day_of(from_stamp(position))): raw
        for session_id, position, raw in rows.iterator()
        if session_id in created
    }
    totals: defaultdict[str, dict[date, int]] = defaultdict(dict)
    for (session_id, day), raw in last.items():
        totals[session_id][day] = _total(raw)
    return totals


def _reports() -> QuerySet[Event]:
    return Event.objects.filter(type="session.usage", log=PRIMARY)


def _total(raw: str) -> int:
    return cents(mapping(json.loads(raw).get("usage")).get("list_cost")) or 0
