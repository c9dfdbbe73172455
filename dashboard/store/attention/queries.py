"""Reads attention items for pages, JSON and metrics."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from dashboard.store.database.prepared import Prepared, counting, slot, slots
from dashboard.store.models import AttentionItem, AttentionKind, ToolRequest
from dashboard.store.sessions.scope import Scope

MAX_ACKNOWLEDGED_AGE = timedelta(days=1)

_OPEN = counting(lambda: AttentionItem.objects.open(slot("now")).order_by())
_WITH_OPEN_ITEM = Prepared(
    lambda: AttentionItem.objects.open(slot("now")).filter(session_id__in=slots("ids")).values_list("session_id")
)
_DENIED_BY_DEADLINE = counting(
    lambda: ToolRequest.objects.filter(session_id=slot("id"), decider_type="deadline", answered_here=True).order_by()
)


def with_sessions() -> QuerySet[AttentionItem]:
    return AttentionItem.objects.select_related("session").defer("session__raw")


def current(scope: Scope) -> QuerySet[AttentionItem]:
    """The items that are open or snoozed, and those that the next shift should know were acknowledged."""
    is_recent = Q(acknowledged_at__gt=timezone.now() - MAX_ACKNOWLEDGED_AGE)
    return with_sessions().filter(Q(cleared_at=None, acknowledged_at=None) | is_recent, scope.condition("session"))


def of_session(session_id: str) -> QuerySet[AttentionItem]:
    """The items that are open or snoozed, and all that were acknowledged."""
    return with_sessions().filter(Q(cleared_at=None) | Q(acknowledged_at__isnull=False), session_id=session_id)


def needing_attention(session_ids: Collection[str]) -> set[str]:
    return {session_id for (session_id,) in _WITH_OPEN_ITEM.rows(now=timezone.now(), ids=session_ids)}


def denied_by_deadline(session_id: str) -> int:
    [(count,)] = _DENIED_BY_DEADLINE.rows(id=session_id)
    return int(count)


def open_count() -> int:
    [(count,)] = _OPEN.rows(now=timezone.now())
    return int(count)


def open_counts_by_kind() -> dict[str, int]:
    counts = AttentionItem.objects.open(timezone.now()).order_by().values_list("kind").annotate(Count("pk"))
    return dict.fromkeys(AttentionKind.values, 0) | dict(counts)
