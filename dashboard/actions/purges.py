"""Starts the purge of credentials. Housekeeping carries it out."""

from collections.abc import Collection
from secrets import token_hex

from dashboard.actions.errors import Conflict, NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.store import audit
from dashboard.store.attention import items
from dashboard.store.audit import Actor
from dashboard.store.models import AttentionItem, AttentionKind, Event, Purge
from dashboard.store.purging.erasers import current_eraser, name_of
from dashboard.trace.decoding import decode
from dashboard.trace.fields import encode
from dashboard.trace.secrets import Secret, secrets_in
from dashboard.trace.secrets.erasing import digests_of, digests_of_cuts


def secrets_of_event(session_id: str, event_id: str) -> dict[str, Secret]:
    """In order, by a name that gives nothing away. Leaves out those whose purge has begun."""
    copies = Event.objects.filter(session_id=session_id, event_id=event_id).values_list("raw", flat=True)
    if not copies:
        raise NotFound("There is no such event.")
    purged = current_eraser()
    found = (secret for raw in copies for secret in secrets_in(decode(raw)))
    return {name_of(secret): secret for secret in found if not (purged and purged.knows(secret))}


def start(actor: Actor, session_id: str, event_id: str, names: Collection[str]) -> Purge:
    """Purges these of the event's credentials, from every session."""
    require(actor, Permission.PURGE)
    with audit.exclusively():
        secrets = [secret for name, secret in secrets_of_event(session_id, event_id).items() if name in names]
        if not secrets:
            raise Conflict("This credential has been purged already.")
        salt = Purge.objects.values_list("salt", flat=True).first() or token_hex(16)
        purge = Purge.objects.create(
            kinds=", ".join(dict.fromkeys(secret.kind for secret in secrets)),
            salt=salt,
            raw_digests=encode([digest for secret in secrets for digest in digests_of(secret, salt)]),
            raw_cuts=encode([digest for secret in secrets for digest in digests_of_cuts(secret, salt)]),
            started_by=actor.name,
        )
        raised = AttentionItem.objects.uncleared().filter(kind=AttentionKind.SECRET, cause__in=names)
        items.clear_items(*raised.values_list("key", flat=True))
        details = {"purge": purge.pk, "kinds": purge.kinds, "credentials": len(secrets), "event_id": event_id}
        audit.record(actor, "purge.started", session_id=session_id, call_id="", **details)
    return purge
