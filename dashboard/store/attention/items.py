"""Raising and clearing attention items. Both are safe to repeat, from any process."""

from typing import Any

from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store.database.transactions import announce
from dashboard.store.models import AttentionItem


def raise_item(key: str, *, cause: str = "", **fields: Any) -> AttentionItem:
    """An episode that was raised before stays as it is, even if cleared. With no `cause`, it is grouped with none."""
    item, is_new = AttentionItem.objects.get_or_create(key=key, defaults={"cause": cause or key, **fields})
    if is_new:
        announce(bus.ATTENTION)
    return item


def clear_items(*keys: str) -> None:
    if AttentionItem.objects.uncleared().filter(key__in=keys).update(cleared_at=timezone.now()):
        announce(bus.ATTENTION)


def reopen_item(key: str) -> None:
    AttentionItem.objects.filter(key=key).update(cleared_at=None)
    announce(bus.ATTENTION)
