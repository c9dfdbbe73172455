"""How long calls waited for a person."""

import math
import statistics
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from django.db.models import Case, Q, When

from dashboard.store.models import RequestState, ToolRequest
from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics.period import Period
from dashboard.trace.requests import Kind


class Waits:
    def __init__(self, seconds: Sequence[float]) -> None:
        self.seconds = sorted(seconds)

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds else None

    @property
    def p90(self) -> float | None:
        """By nearest rank, so it is a wait that really happened."""
        return self.seconds[math.ceil(len(self) * 9 / 10) - 1] if self.seconds else None

    def histogram(self, bounds: Sequence[float]) -> list[int]:
        """How many lie below each rising bound and not below the one before, and then the rest."""
        cuts = [0, *(bisect_left(self.seconds, bound) for bound in bounds), len(self)]
        return [upper - lower for lower, upper in pairwise(cuts)]


@dataclass(frozen=True)
class DecisionTimes:
    overall: Waits
    by_day: dict[date, Waits]
    by_tool: dict[str, Waits]
    """Most decisions first."""


def decision_times(period: Period, scope: Scope) -> DecisionTimes:
    """Of the requests that opened in the period. A custom tool's result from outside is a program's, not a decision."""
    by_a_person = Q(answered_here=True, decider_type="user") | Q(answered_here=False, kind=Kind.CONFIRMATION)
    requests = ToolRequest.objects.filter(
        by_a_person,
        scope.condition("session"),
        state=RequestState.ANSWERED,
        opened_at__range=(period.start, period.end),
    ).annotate(decided=Case(When(answered_here=True, then="decided_at"), default="ended_at"))
    overall, by_day, by_tool = [], defaultdict(list), defaultdict(list)
    for tool, opened, decided in requests.values_list("tool_name", "opened_at", "decided"):
        seconds = max(0, (decided - opened).total_seconds())  # Our clock may be behind the API's.
        overall.append(seconds)
        by_day[period.day_of(opened)].append(seconds)
        by_tool[tool].append(seconds)
    tools = sorted(by_tool, key=lambda tool: (-len(by_tool[tool]), tool))
    return DecisionTimes(
        Waits(overall),
        {day: Waits(seconds) for day, seconds in by_day.items()},
        {tool: Waits(by_tool[tool]) for tool in tools},
    )
