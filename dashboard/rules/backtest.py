"""What a rule would have done to the stored requests, and would do to those that wait. It changes nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import QuerySet
from django.utils import timezone

from dashboard.rules.judging import Finding, Verdict, judge
from dashboard.store.models import RequestState, Rule, ToolRequest
from dashboard.trace.requests import Kind

MAX_REQUESTS = 1_000
_MAX_CHARACTERS = 16_000_000


@dataclass(frozen=True)
class Case:
    request: ToolRequest
    finding: Finding


@dataclass
class Backtest:
    tested: int = 0
    alone: Counter[str] = field(default_factory=Counter)
    """What this rule alone would do, by verdict."""
    together: Counter[str] = field(default_factory=Counter)
    uncertain: int = 0
    disagreements: list[Case] = field(default_factory=list)
    """The rule alone says one thing, and a person said the other."""
    decided_now: list[Case] = field(default_factory=list)
    """Waiting calls that any rule would decide: narrowing a denial can hand a waiting call to a rule that allows it."""
    waiting_untested: int = 0


def backtest(rule: Rule, replacing: int | None = None) -> Backtest:
    """The other rules count if they are on, even while all are paused."""
    others = [other for other in Rule.objects.enabled(timezone.now()) if other.pk != replacing]
    confirmations = ToolRequest.objects.filter(kind=Kind.CONFIRMATION)
    found = Backtest()
    for request in _newest(confirmations):
        alone = judge([rule], request).finding
        found.tested += 1
        found.alone[alone.verdict] += 1
        found.together[judge([rule, *others], request).finding.verdict] += 1
        found.uncertain += alone.is_uncertain
        if alone.verdict is not Verdict.PERSON and _human_result(request) not in ("", alone.verdict):
            found.disagreements.append(Case(request, alone))

    pending = confirmations.filter(state=RequestState.PENDING, due_at__isnull=False)
    waiting = pending.filter(decider_type="", session__imported=False)
    found.waiting_untested = waiting.count()
    for request in _newest(waiting):
        found.waiting_untested = max(0, found.waiting_untested - 1)
        if (finding := judge([rule, *others], request).finding).verdict is not Verdict.PERSON:
            found.decided_now.append(Case(request, finding))
    return found


def _newest(requests: QuerySet[ToolRequest]) -> Iterator[ToolRequest]:
    """The newest requests, fewer if their inputs are huge."""
    read = 0
    for request in requests.order_by("-opened_at", "-pk")[:MAX_REQUESTS].iterator(chunk_size=10):
        yield request
        read += len(request.raw_call)
        if read > _MAX_CHARACTERS:
            return


def _human_result(request: ToolRequest) -> str:
    """An answer from outside counts as a person's, since nothing says that it was not."""
    decider = request.decided_by
    return request.result if decider and decider["type"] in ("user", "outside") else ""
