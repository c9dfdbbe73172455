"""Shows masked credentials to an approver or an admin."""

import re

from dashboard.actions.errors import NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.runtime.masks import secret_number
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import writing
from dashboard.store.models import AuditEntry, Event, ToolRequest
from dashboard.trace.decoding import decode
from dashboard.trace.secrets import secrets_in

_PLACE = re.compile(r"([era])([0-9]{1,18})n([0-9]{1,9})")
_SOURCES = {
    "e": Event.objects.values_list("session_id", "call_id", "raw"),
    "r": ToolRequest.objects.values_list("session_id", "call_id", "raw_call"),
    "a": AuditEntry.objects.values_list("session_id", "call_id", "raw_details"),
}


def reveal(actor: Actor, place: str) -> str:
    """`place` comes from the mask."""
    require(actor, Permission.REVEAL)
    parts = _PLACE.fullmatch(place)
    row = _SOURCES[parts[1]].filter(pk=int(parts[2])).first() if parts else None
    secret = secret_number(int(parts[3]), decode(row[2])) if parts and row else None
    if not (row and secret):
        raise NotFound("This secret is no longer stored. Reload the page.")
    with writing():
        audit.record(actor, "secret.revealed", session_id=row[0], kind=secret.kind, call=row[1])
    return secret.value


def record_prefilled(actor: Actor, session_id: str, text: str) -> None:
    """Audits the credentials in a session's text that a form is about to show unmasked."""
    require(actor, Permission.REVEAL)
    if kinds := {secret.kind for secret in secrets_in(text)}:
        with writing():
            for kind in sorted(kinds):
                audit.record(actor, "secret.revealed", session_id=session_id, kind=kind, call="")


def event_at(place: str) -> tuple[str, str] | None:
    """The ids of the session and the event that a mask's text came from, if that event is stored."""
    parts = _PLACE.fullmatch(place)
    if not parts:
        return None
    if parts[1] == "e":
        return Event.objects.filter(pk=int(parts[2])).values_list("session_id", "event_id").first()
    call = _SOURCES[parts[1]].filter(pk=int(parts[2])).values_list("session_id", "call_id").first()
    return call if call and Event.objects.filter(session_id=call[0], event_id=call[1]).exists() else None
