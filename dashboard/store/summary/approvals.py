"""The calls that were refused, and the time for which calls waited for people."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from dashboard.store.database.changes import rows_of_events
from dashboard.store.models import Session, ToolRequest
from dashboard.store.models.requests import OPEN_STATES
from dashboard.store.summary.quotes import Quote, quotes_of
from dashboard.trace.fields import headline

MAX_DENIALS = 50
_EXPIRED = Q(decider_type="deadline", answered_here=True)


@dataclass(frozen=True)
class Denial:
    call: Quote
    verdict: str
    reason: str = ""


def denials_of(session: Session) -> tuple[list[Denial], bool]:
    """In the order of their calls, and whether there are more."""
    refused = session.requests.filter(Q(answer_denies=True) | _EXPIRED).defer("raw_call").order_by("opened_at")
    requests = {request.call_id: request for request in refused[: MAX_DENIALS + 1]}
    by_policy = session.events.filter(is_denied_by_policy=True, is_copy=False).order_by("position")
    places = set(rows_of_events({session.pk: requests.keys()}, ("position", "id"), "NOT is_copy"))
    places.update(by_policy.values_list("position", "pk")[: MAX_DENIALS + 1])
    numbers = [number for _, number in sorted(places)[:MAX_DENIALS]]
    calls = quotes_of(numbers)
    return [_denial(calls[pk], requests.get(calls[pk].event_id)) for pk in numbers], len(places) > MAX_DENIALS


def _denial(call: Quote, request: ToolRequest | None) -> Denial:
    match request and request.decided_by:
        case {"type": "deadline"}:
            return Denial(call, "Expired")
        case {"type": kind, "name": name} if request:
            who = {"outside": name, "rule": f"by the rule “{name}”"}.get(kind, f"by {name}")
            return Denial(call, f"Denied {who}", headline(request.denial_reason))
    return Denial(call, "Denied by policy")


@dataclass(frozen=True)
class Waits:
    seconds: float
    count: int
    longest_call_id: str


def waits_of(session: Session) -> Waits | None:
    """Leaves out what a rule decided."""
    requests = session.requests.for_people().exclude(answered_here=True, decider_type="rule")
    rows, now = requests.values_list("opened_at", "ended_at", "state", "call_id"), timezone.now()
    periods = {
        (start, max(start, end or (now if state in OPEN_STATES else session.active_at)), call_id)
        for start, end, state, call_id in rows
    }
    if not periods:
        return None
    _, longest = max((end - start, call_id) for start, end, call_id in periods)
    return Waits(covered((start, end) for start, end, _ in periods).total_seconds(), len(periods), longest)


def covered(periods: Iterable[tuple[datetime, datetime]]) -> timedelta:
    """The time within any of the periods. Overlaps count once."""
    total, reached = timedelta(), None
    for start, end in sorted(periods):
        if reached is None or end > reached:
            total += end - max(start, reached or start)
            reached = end
    return total
