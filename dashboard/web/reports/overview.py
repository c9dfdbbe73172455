"""The workspace over a period: what it cost, which tools failed, and how long calls waited for a person."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import dateformat, timezone
from django.views.decorators.http import require_safe

from dashboard.runtime.spreadsheet import as_csv
from dashboard.store.calls import progress
from dashboard.store.models import Credit
from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics import sessions
from dashboard.store.statistics.decisions import Waits, decision_times
from dashboard.store.statistics.period import Period
from dashboard.store.statistics.spending import spending_by_agent, total_spending
from dashboard.store.statistics.tools import all_tools_in_period, calls_by_day, tools_in_period
from dashboard.trace.fields import dollars
from dashboard.web.common.downloads import download
from dashboard.web.common.error_pages import notice
from dashboard.web.common.participants import Speaker
from dashboard.web.common.request import in_readers_zone
from dashboard.web.reports.charts import Chart, Column, Part, column_chart
from dashboard.web.reports.forms import PeriodForm
from dashboard.web.templatetags.figures import grouped, span
from dashboard.web.text.escaping import spell_out

PRESETS = {1: "Today", 7: "7 days", 30: "30 days", 90: "90 days"}
MAX_CHARTED_AGENTS = 8
MAX_LISTED_TOOLS = 20
MAX_LISTED_SESSIONS = 5

_CSV_COLUMNS = (
    *("day", "time_zone", "agent", "cost_usd"),
    *("sessions", "failed_sessions", "calls", "failed_calls", "denied_calls"),
)
_WAIT_BOUNDS = (10, 60, 300, 1800, 7200)
_WAIT_LABELS = (*(f"< {span(bound)}" for bound in _WAIT_BOUNDS), "Longer")


class Series(NamedTuple):
    name: str
    by_day: Counter[date]
    sessions: int
    style: str
    share: float

    @property
    def cents(self) -> int:
        return self.by_day.total()


@require_safe
@in_readers_zone
def show(request: HttpRequest) -> HttpResponse:
    form = PeriodForm(request.GET)
    context: dict[str, Any] = {"form": form, "presets": PRESETS, "kept": form.address_without_days}
    if not form.is_valid():
        return render(request, "reports/overview.html", context, status=400)
    period = form.period
    context |= {
        "behind": progress.behind(),  # First, so that no figure is too low without a word.
        "period": period,
        "preset": period.length if period.last == period.day_of(timezone.now()) else None,
        "query": form.address_of(period),
        "failed_states": ",".join(sessions.FAILED_STATES),
        "before": period.previous and _totals(period.previous, form.scope),
    }
    return render(request, "reports/overview.html", context | _figures(period, form.scope, form.credit_chosen))


@require_safe
@in_readers_zone
def export(request: HttpRequest) -> HttpResponseBase:
    form = PeriodForm(request.GET)
    if not form.is_valid():
        return HttpResponse(notice("Nothing was exported", form.problem), status=400)
    if progress.behind().rebuilding:  # A file has no place for the page's warning.
        return HttpResponse(notice("Nothing was exported", "Stored sessions are still being counted."), status=503)
    period, scope = form.period, form.scope
    spending = spending_by_agent(period, scope, form.credit_chosen)
    cents = Counter({(day, name): spent for name, by_day in spending.items() for day, spent in by_day.items()})
    counts, calls = sessions.sessions_by_day(period, scope), calls_by_day(period, scope)

    def row(key: tuple[date, str]) -> tuple[Any, ...]:
        day, agent = key
        cost = Decimal(cents[key]).scaleb(-2)
        return day, str(period.zone), agent, cost, *counts.get(key, (0, 0)), *calls.get(key, (0, 0, 0))

    name = f"threadboard-overview-{period.first}-to-{period.last}.csv"
    return download(name, as_csv(_CSV_COLUMNS, map(row, sorted({*cents, *counts, *calls}))))


def _totals(period: Period, scope: Scope) -> dict[str, Any] | None:
    if not (count := sessions.count_sessions(period, scope)).total:
        return None
    return {
        "period": period,
        "cost": total_spending(period, scope),
        "sessions": count,
        "tools": all_tools_in_period(period, scope),
        "waits": decision_times(period, scope).overall,
    }


def _figures(period: Period, scope: Scope, credit: Credit) -> dict[str, Any]:
    counts, tools = sessions.sessions_by_agent(period, scope), tools_in_period(period, scope)
    decisions = decision_times(period, scope)
    series = _series(spending_by_agent(period, scope, credit), counts if credit == Credit.SESSION else {})
    failing = [tool for tool in tools if tool.failed]
    days = [
        (day, spent, decisions.by_day.get(day, Waits([])))
        for day in reversed(period.days)
        if (spent := sum(agent.by_day[day] for agent in series)) or day in decisions.by_day
    ]
    histogram = list(zip(_WAIT_LABELS, decisions.overall.histogram(_WAIT_BOUNDS), strict=True))
    return {
        "cost": sum(agent.cents for agent in series),
        "sessions": sum(count.total for count in counts.values()),
        "failed_sessions": sum(count.failed for count in counts.values()),
        "costliest": sessions.costliest_sessions(period, scope, MAX_LISTED_SESSIONS) if counts else [],
        "calls": sum(tool.calls for tool in tools),
        "failures": sum(tool.failed for tool in tools),
        "denied": sum(tool.denied for tool in tools),
        "series": series,
        "cost_chart": _cost_chart(period, series),
        "failing": failing[:MAX_LISTED_TOOLS],
        "unlisted_failing": len(failing[MAX_LISTED_TOOLS:]),
        "waits": decisions.overall,
        "wait_chart": _wait_chart(histogram),
        "waits_by_tool": list(decisions.by_tool.items())[:MAX_LISTED_TOOLS],
        "unlisted_waits": max(0, len(decisions.by_tool) - MAX_LISTED_TOOLS),
        "days": days,
    }


def _series(spending: Mapping[str, Counter[date]], counts: Mapping[str, sessions.SessionCount]) -> list[Series]:
    """Costliest first. An agent has the same colour as on other pages; of two that share one, the cheaper is paler."""
    agents = {name: Counter[date]() for name in counts} | dict(spending)
    total = sum(by_day.total() for by_day in agents.values()) or 1
    taken: Counter[int] = Counter()
    series = []
    for rank, name in enumerate(sorted(agents, key=lambda name: (-agents[name].total(), name))):
        colour = Speaker(name).colour
        style = f"colour-{colour} shade-{min(taken[colour], 2)}" if rank < MAX_CHARTED_AGENTS else "others"
        taken[colour] += 1
        count = counts[name].total if name in counts else 0
        series.append(Series(name, agents[name], count, style, agents[name].total() / total))
    return series


def _cost_chart(period: Period, series: list[Series]) -> Chart:
    columns = []
    for day in period.days:
        label = dateformat.format(day, "j M")
        layers = [(spell_out(agent.name), agent.style, agent.by_day[day]) for agent in series[:MAX_CHARTED_AGENTS]]
        layers.append(("Other agents", "others", sum(each.by_day[day] for each in series[MAX_CHARTED_AGENTS:])))
        parts = [Part(spent, style, f"{label}, {name}: {dollars(spent)}") for name, style, spent in layers if spent]
        columns.append(Column(label, parts))
    return column_chart("Cost by day and agent. The tables on this page have the figures.", columns, dollars)


def _wait_chart(histogram: list[tuple[str, int]]) -> Chart:
    columns = [Column(label, [Part(count, "wait", f"{label}: {count:,}")]) for label, count in histogram]
    counts = ", ".join(f"{label}: {count:,}" for label, count in histogram)
    return column_chart(f"Decisions by their wait. {counts}", columns, grouped, max_labels=len(columns))
