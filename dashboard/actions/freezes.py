"""Freezes an agent, an environment or everything. The follower interrupts the sessions."""

from typing import Any

from dashboard.actions.errors import Conflict, Invalid, NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.actions.rules import changing_rules
from dashboard.actions.texts import clean_text
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce
from dashboard.store.models import Freeze, FreezeInterrupt
from dashboard.store.sessions.freezes import Freezes, Progress

MAX_FREEZES = 50
MAX_REASON_LENGTH = 500
MAX_NAME_LENGTH = 256


def create(actor: Actor, reason: str, agent: str | None = None, environment_id: str | None = None) -> Freeze:
    """With neither an agent nor an environment, it freezes everything."""
    require(actor, Permission.FREEZE)
    freeze = Freeze(
        reason=clean_text(reason, "reason", MAX_REASON_LENGTH).strip(),
        agent=_checked_name(agent, "agent"),
        environment_id=_checked_name(environment_id, "environment"),
        created_by=actor.name,
    )
    if not freeze.reason:
        raise Invalid("Write a reason. Everyone sees it until the freeze is lifted.")
    with changing_rules(), audit.exclusively():
        if Freeze.objects.count() >= MAX_FREEZES:
            raise Conflict(f"There are {MAX_FREEZES} freezes, which is the limit. Lift one first.")
        freeze.save()
        _record(actor, "freeze.created", freeze, reason=freeze.reason)
        announce(bus.WORK)
    return freeze


def lift(actor: Actor, freeze_id: int) -> None:
    """Interrupted sessions stay idle until someone sends them a message."""
    require(actor, Permission.FREEZE)
    with changing_rules(), audit.exclusively():
        freeze = Freeze.objects.filter(pk=freeze_id).first()
        if freeze is None:
            raise NotFound("There is no such freeze. Someone may have lifted it already.")
        progress = Progress.of(freeze)
        _record(actor, "freeze.lifted", freeze, interrupted=progress.interrupted, not_stopped=progress.unstopped_count)
        freeze.delete()
        FreezeInterrupt.objects.exclude(session__in=Freezes().sessions).delete()


def _checked_name(name: str | None, what: str) -> str:
    if name is not None and not name.strip():  # An unset variable in a script must not freeze everything.
        raise Invalid(f"The {what} is empty. Leave it out to freeze every {what}.")
    return clean_text(name or "", what, MAX_NAME_LENGTH).strip()


def _record(actor: Actor, action: str, freeze: Freeze, **details: Any) -> None:
    audit.record(actor, action, id=freeze.pk, agent=freeze.agent, environment_id=freeze.environment_id, **details)
