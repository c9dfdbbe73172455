"""Acknowledges and snoozes attention items, and changes what raises them."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from dashboard.actions.errors import Conflict, Invalid, NotFound, check_length
from dashboard.actions.permissions import Permission, require
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce
from dashboard.store.models import AttentionItem, AttentionSettings

MAX_NOTE_LENGTH = 1_000
MAX_SNOOZE = timedelta(days=30)


def acknowledge(actor: Actor, item_ids: Collection[int], note: str = "", until: datetime | None = None) -> int:
    """Closes the items, or with `until` hides them until then. Returns how many: an earlier acknowledgement stands."""
    require(actor, Permission.ACKNOWLEDGE)
    note, now = note.strip(), timezone.now()
    check_length(note, "note", MAX_NOTE_LENGTH)
    if until and not now < until <= now + MAX_SNOOZE:
        raise Invalid(f"A snooze must end in the future, and within {MAX_SNOOZE.days} days.")
    with audit.exclusively():
        found = list(AttentionItem.objects.filter(pk__in=item_ids).order_by("pk"))
        if not found:
            raise NotFound("There is no such item.")
        if not (items := [item for item in found if not item.acknowledged_at]):
            raise Conflict(f"{found[0].acknowledged_by} has already acknowledged this.")
        AttentionItem.objects.filter(pk__in=[item.pk for item in items]).update(
            acknowledged_at=None if until else now, acknowledged_by=actor.name, note=note, snoozed_until=until
        )
        for item in items:
            audit.record(
                actor,
                "attention.snoozed" if until else "attention.acknowledged",
                session_id=item.session_id or "",
                item=item.pk,
                kind=item.kind,
                summary=item.summary,
                note=note,
                **({"until": until.isoformat()} if until else {}),
            )
        announce(bus.ATTENTION)
    return len(items)


def change_settings(actor: Actor, values: Mapping[str, Any]) -> None:
    """`values` are fields of `AttentionSettings`."""
    require(actor, Permission.CHANGE_THRESHOLDS)
    with audit.exclusively():
        settings = AttentionSettings.get()
        if changed := {name: value for name, value in values.items() if getattr(settings, name) != value}:
            before = {name: getattr(settings, name) for name in changed}
            for name, value in changed.items():
                setattr(settings, name, value)
            settings.save()
            audit.record(actor, "thresholds.changed", **changed, before=before)
            announce(bus.ATTENTION)
