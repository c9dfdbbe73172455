"""The workspace over a period: what it cost, which tools failed, and how long calls waited for a person."""

from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import dateformat, timezone
from django.views.decorators.http import require_safe

from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics.decisions import Waits, decision_times
from dashboard.store.statistics.period import Period
from dashboard.store.statistics.spending import AgentSpending, spending_by_agent
from dashboard.store.statistics.tools import tools_in_period
from dashboard.trace.fields import dollars
from dashboard.web.common.participants import Speaker
from dashboard.web.common.request import in_readers_zone
from dashboard.web.reports.charts import Chart, Column, Part, column_chart
from dashboard.web.reports.forms import PeriodForm
from dashboard.web.templatetags.figures import grouped, span
from dashboard.web.text.escaping import spell_out

PRESETS = {1: "Today", 7: "7 days", 30: "30 days", 90: "90 days"}
MAX_CHARTED_AGENTS = 8
MAX_LISTED_TOOLS = 20

_WAIT_BOUNDS = (10, 60, 300, 1800, 7200)
_WAIT_LABELS = (*(f"< {span(bound)}" for bound in _WAIT_BOUNDS), "Longer")


class Series(NamedTuple):
    agent: AgentSpending
    style: str
    share: float


@require_safe
@in_readers_zone
def show(request: HttpRequest) -> HttpResponse:
    form = PeriodForm(request.GET)
    context: dict[str, Any] = {
        "form": form,
        "presets": PRESETS,
        "and_scope": "&" + "&".join(filter(None, [urlencode({"tz": form.zone}), form.scope_address])),
    }
    if not form.is_valid():
        return render(request, "reports/overview.html", context, status=400)
    period = form.period
    context |= {"period": period, "preset": period.length if period.last == period.day_of(timezone.now()) else None}
    return render(request, "reports/overview.html", context | _figures(period, form.scope))


def _figures(period: Period, scope: Scope) -> dict[str, Any]:
    agents, tools = spending_by_agent(period, scope), tools_in_period(period, scope)
    decisions = decision_times(period, scope)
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
        "failing": failing[:MAX_LISTED_TOOLS],
        "unlisted_failing": len(failing[MAX_LISTED_TOOLS:]),
        "waits": decisions.overall,
        "wait_chart": _wait_chart(histogram),
        "waits_by_tool": list(decisions.by_tool.items())[:MAX_LISTED_TOOLS],
        "unlisted_waits": max(0, len(decisions.by_tool) - MAX_LISTED_TOOLS),
        "days": days,
    }


def _series(agents: list[AgentSpending]) -> list[Series]:
    """An agent has the same colour as on other pages. Where two share one, the cheaper gets a paler shade."""
    total = sum(agent.cents for agent in agents) or 1
    taken: Counter[int] = Counter()
    series = []
    for rank, agent in enumerate(agents):
        colour = Speaker(agent.name).colour
        style = f"colour-{colour} shade-{min(taken[colour], 2)}" if rank < MAX_CHARTED_AGENTS else "others"
        taken[colour] += 1
        series.append(Series(agent, style, agent.cents / total))
    return series


def _cost_chart(period: Period, series: list[Series]) -> Chart:
    columns = []
    for day in period.days:
        label = dateformat.format(day, "j M")
        layers = [(spell_out(agent.name), style, agent.by_day[day]) for agent, style, _ in series[:MAX_CHARTED_AGENTS]]
        layers.append(("Other agents", "others", sum(each.agent.by_day[day] for each in series[MAX_CHARTED_AGENTS:])))
        parts = [Part(spent, style, f"{label}, {name}: {dollars(spent)}") for name, style, spent in layers if spent]
        columns.append(Column(label, parts))
    return column_chart("Cost by day and agent. The tables on this page have the figures.", columns, dollars)


def _wait_chart(histogram: list[tuple[str, int]]) -> Chart:
    columns = [Column(label, [Part(count, "wait", f"{label}: {count:,}")]) for label, count in histogram]
    counts = ", ".join(f"{label}: {count:,}" for label, count in histogram)
    return column_chart(f"Decisions by their wait. {counts}", columns, grouped, max_labels=len(columns))
