"""The workspace over a period: what it cost, which tools failed, and how long calls waited for a person."""

from collections import Counter
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.utils import dateformat, timezone
from django.views.decorators.http import require_safe

from dashboard.store.statistics.decisions import Waits, decision_times
from dashboard.store.statistics.period import Period
from dashboard.store.statistics.spending import AgentSpending, spending_by_agent
from dashboard.store.statistics.tools import tools_in_period
from dashboard.trace.fields import dollars
from dashboard.web.common.participants import Speaker
from dashboard.web.reports.charts import Chart, Column, Part, column_chart
from dashboard.web.templatetags.figures import grouped, span
from dashboard.web.text.escaping import spell_out

PRESETS = {1: "Today", 7: "7 days", 30: "30 days", 90: "90 days"}
USUAL_DAYS = 30
MAX_DAYS = 366
CHARTED_AGENTS = 8
LISTED_TOOLS = 20

_WAIT_BOUNDS = (10, 60, 300, 1800, 7200)
_WAIT_LABELS = (*(f"< {span(bound)}" for bound in _WAIT_BOUNDS), "Longer")


class BadPeriod(Exception):
    """The message is for the person who asked."""


class Series(NamedTuple):
    agent: AgentSpending
    style: str
    share: float


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    today = timezone.now().date()
    context: dict[str, Any] = {"presets": PRESETS}
    try:
        period = _read_period(request.GET, today)
    except BadPeriod as problem:
        context |= {"problem": str(problem), "first": request.GET.get("from", ""), "last": request.GET.get("to", "")}
        return render(request, "reports/overview.html", context, status=400)
    context |= {
        "first": period.first.isoformat(),
        "last": period.last.isoformat(),
        "preset": period.length if period.last == today else None,
    }
    return render(request, "reports/overview.html", context | _figures(period))


def _read_period(query: QueryDict, today: date) -> Period:
    since, until = query.get("from"), query.get("to")
    try:
        last = date.fromisoformat(until) if until else today
        if since:
            period = Period(date.fromisoformat(since), last)
        else:
            period = Period(last - timedelta(days=int(query.get("days") or USUAL_DAYS) - 1), last)
    except (ValueError, OverflowError):
        raise BadPeriod("That period cannot be read. Give a number of days, or dates as YYYY-MM-DD.") from None
    if period.length < 1:
        raise BadPeriod("The period ends before it starts.")
    if period.length > MAX_DAYS:
        raise BadPeriod(f"A period can be at most {MAX_DAYS} days long, and that one has {period.length:,}.")
    return period


def _figures(period: Period) -> dict[str, Any]:
    agents, tools, decisions = spending_by_agent(period), tools_in_period(period), decision_times(period)
    series = _series(agents)
    failing = [tool for tool in tools if tool.failures]
    days = [
        (day, spent, decisions.by_day.get(day, Waits([])))
        for day in reversed(period.days)
        if (spent := sum(agent.by_day[day] for agent in agents)) or day in decisions.by_day
    ]
    histogram = list(zip(_WAIT_LABELS, decisions.overall.histogram(_WAIT_BOUNDS), strict=True))
    return {
        "cost": sum(agent.cents for agent in agents),
        "sessions": sum(agent.sessions for agent in agents),
        "calls": sum(tool.calls for tool in tools),
        "failures": sum(len(tool.failures) for tool in tools),
        "denied": sum(tool.denied for tool in tools),
        "series": series,
        "cost_chart": _cost_chart(period, series),
        "failing": failing[:LISTED_TOOLS],
        "unlisted_failing": len(failing[LISTED_TOOLS:]),
        "waits": decisions.overall,
        "wait_chart": _wait_chart(histogram),
        "waits_by_tool": list(decisions.by_tool.items())[:LISTED_TOOLS],
        "unlisted_waits": max(0, len(decisions.by_tool) - LISTED_TOOLS),
        "days": days,
    }


def _series(agents: list[AgentSpending]) -> list[Series]:
    """Each agent has its colour from everywhere else. Where two share one, the cheaper gets a paler shade."""
    total = sum(agent.cents for agent in agents) or 1
    taken: Counter[int] = Counter()
    series = []
    for rank, agent in enumerate(agents):
        colour = Speaker(agent.name).colour
        style = f"colour-{colour} shade-{min(taken[colour], 2)}" if rank < CHARTED_AGENTS else "others"
        taken[colour] += 1
        series.append(Series(agent, style, agent.cents / total))
    return series


def _cost_chart(period: Period, series: list[Series]) -> Chart:
    columns = []
    for day in period.days:
        label = dateformat.format(day, "j M")
        layers = [(spell_out(agent.name), style, agent.by_day[day]) for agent, style, _ in series[:CHARTED_AGENTS]]
        layers.append(("Other agents", "others", sum(each.agent.by_day[day] for each in series[CHARTED_AGENTS:])))
        parts = [Part(spent, style, f"{label}, {name}: {dollars(spent)}") for name, style, spent in layers if spent]
        columns.append(Column(label, parts))
    return column_chart("Cost by day and agent. The tables on this page have the figures.", columns, dollars)


def _wait_chart(histogram: list[tuple[str, int]]) -> Chart:
    columns = [Column(label, [Part(count, "wait", f"{label}: {count:,}")]) for label, count in histogram]
    counts = ", ".join(f"{label}: {count:,}" for label, count in histogram)
    return column_chart(f"Decisions by their wait. {counts}", columns, grouped, labels=len(columns))


urlpatterns = [path("overview/", show, name="overview")]
