"""Raising and clearing attention items. Both are safe to repeat, from any process."""

from datetime import datetime

from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store.database.transactions import announce
from dashboard.store.models import AttentionItem


def raise_item(
    key: str,
    *,
    kind: str,
    summary: str,
    since: datetime,
    cause: str = "",
    session_id: str | None = None,
    thread_id: str = "",
    event_id: str = "",
) -> AttentionItem:
    """An episode that was raised before stays as it is, even if cleared. With no `cause`, it is grouped with none."""
    evidence = {"session_id": session_id, "thread_id": thread_id, "event_id": event_id}
    values = {"kind": kind, "summary": summary, "since": since, "cause": cause or key, **evidence}
    item, is_new = AttentionItem.objects.get_or_create(key=key, defaults=values)
    if is_new:
        announce(bus.ATTENTION)
    return item


def clear_items(*keys: str) -> None:
    if AttentionItem.objects.uncleared().filter(key__in=keys).update(cleared_at=timezone.now()):
        announce(bus.ATTENTION)


def reopen_item(key: str) -> None:
    AttentionItem.objects.filter(key=key).update(cleared_at=None)
    announce(bus.ATTENTION)
