"""When money was spent. The API reports only running totals, so spending is the difference between two of them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime

from django.db.models import QuerySet, Sum

from dashboard.store.models import Credit, Event, Session, Spending
from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics.period import Period
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import cents, from_stamp, mapping


@dataclass(frozen=True)
class CostSample:
    """A session's cost so far."""

    at: datetime
    cents: int


def spending_by_agent(period: Period, scope: Scope, credit: Credit) -> dict[str, Counter[date]]:
    """The cents that each agent spent on each day."""
    rows = _spending(period, scope, credit).annotate(day=period.day_number())
    days = period.days
    agents: defaultdict[str, Counter[date]] = defaultdict(Counter)
    for number, name, spent in rows.values_list("day", "agent_name").annotate(spent=Sum("cents")):
        agents[name][days[number]] = spent
    return agents


def total_spending(period: Period, scope: Scope) -> int:
    return _spending(period, scope, Credit.SESSION).aggregate(spent=Sum("cents"))["spent"] or 0


def rises(totals: Mapping[int, int], cost: int, last_quarter: int) -> Iterator[tuple[int, int]]:
    """Splits `cost` by the total at each quarter's close. What no total explains goes to the last quarter."""
    counted = 0
    for quarter, total in sorted({**totals, last_quarter: cost}.items()):
        if (spent := min(total, cost) - counted) > 0:
            counted += spent
            yield quarter, spent


def cost_history(session: Session) -> list[CostSample]:
    """Each rise of the session's cost, ending at the figure that the session itself has."""
    reports = usage_reports().filter(session=session).order_by("position", "pk")
    samples, reached = [], 0
    for position, raw in reports.values_list("position", "raw"):
        if (total := total_in(raw)) > reached:
            samples.append(CostSample(from_stamp(position), total))
            reached = total
    if session.cost_cents > reached:
        samples.append(CostSample(session.active_at, session.cost_cents))
    return samples


def usage_reports() -> QuerySet[Event]:
    return Event.objects.filter(type="session.usage", log=PRIMARY)


def total_in(report: str) -> int:
    return cents(mapping(json.loads(report).get("usage")).get("list_cost")) or 0


def _spending(period: Period, scope: Scope, credit: Credit) -> QuerySet[Spending]:
    return Spending.objects.filter(scope.condition("session"), credit=credit, quarter__range=period.quarters)
