"""Reads attention items for pages, JSON and metrics."""

from collections.abc import Collection
from datetime import datetime, timedelta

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
# Most pages have no item, and these say so in a tenth of the time that the whole query takes to build.
_ANY_CURRENT = Prepared(
    lambda: AttentionItem.objects.filter(_is_current(slot("since"))).order_by().values_list("pk")[:1]
)
_ANY_OF_SESSION = Prepared(lambda: AttentionItem.objects.filter(session_id=slot("id")).order_by().values_list("pk")[:1])
_DENIED_BY_DEADLINE = counting(
    lambda: ToolRequest.objects.filter(session_id=slot("id"), decider_type="deadline", answered_here=True).order_by()
)


def with_sessions() -> QuerySet[AttentionItem]:
    return AttentionItem.objects.select_related("session").defer("session__raw")


def current(scope: Scope) -> list[AttentionItem]:
    """The items that are open or snoozed, and those that the next shift should know were acknowledged."""
    since = timezone.now() - MAX_ACKNOWLEDGED_AGE
    return _oldest_first(_is_current(since), scope.condition("session")) if _ANY_CURRENT.rows(since=since) else []


def of_session(session_id: str) -> list[AttentionItem]:
    """The items that are open or snoozed, and all that were acknowledged."""
    is_kept = Q(cleared_at=None) | Q(acknowledged_at__isnull=False)
    return _oldest_first(is_kept, Q(session_id=session_id)) if _ANY_OF_SESSION.rows(id=session_id) else []


def _is_current(since: datetime) -> Q:
    return Q(cleared_at=None, acknowledged_at=None) | Q(acknowledged_at__gt=since)


def _oldest_first(*conditions: Q) -> list[AttentionItem]:
    return list(with_sessions().filter(*conditions).order_by("since", "pk"))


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
