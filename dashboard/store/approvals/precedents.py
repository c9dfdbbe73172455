"""How identical calls were decided, in any session."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.models import RequestState, ToolRequest
from dashboard.trace.requests import Kind

_ANSWERED, _SENDING = Q(state=RequestState.ANSWERED), Q(state=RequestState.SENDING)
_COUNTS = {
    "approved": Count("pk", filter=_ANSWERED & Q(answer_denies=False) | _SENDING & Q(decision_denies=False)),
    "denied": Count("pk", filter=_ANSWERED & Q(answer_denies=True) | _SENDING & Q(decision_denies=True)),
}


@dataclass(frozen=True)
class Precedent:
    approved: int = 0
    denied: int = 0


def by_fingerprint(fingerprints: Collection[str]) -> dict[str, Precedent]:
    rows = _BY_FINGERPRINT.rows(fingerprints=set(fingerprints))
    return {fingerprint: Precedent(*counts) for fingerprint, *counts in rows}


def before(request: ToolRequest) -> Precedent:
    """The decisions on other calls, up to the time when this one stopped waiting."""
    others = _confirmations().filter(fingerprint=request.fingerprint)
    others = others.exclude(session=request.session_id, call_id=request.call_id)
    if request.ended_at:
        others = others.filter(ended_at__lte=request.ended_at)
    return Precedent(**others.aggregate(**_COUNTS))


def _confirmations() -> QuerySet[ToolRequest]:
    """An imported file can claim anything, and the deadline's denial is nobody's opinion of the call."""
    same = ToolRequest.objects.filter(kind=Kind.CONFIRMATION).exclude(fingerprint="")
    by_deadline = Q(decider_type="deadline") & (_SENDING | Q(answered_here=True))
    return same.filter(session__imported=False).exclude(by_deadline)


_BY_FINGERPRINT = Prepared(
    lambda: (
        _confirmations().filter(fingerprint__in=slots("fingerprints")).values_list("fingerprint").annotate(**_COUNTS)
    )
)
