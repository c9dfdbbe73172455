"""The append-only record of who did what."""

import hashlib
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.utils import timezone

from dashboard.store.models import ApiToken, AuditEntry, ToolRequest, User
from dashboard.trace.fields import encode, to_stamp

_CHAIN_LOCK = 0x7462_0001


@dataclass(frozen=True)
class Actor:
    type: str
    name: str
    detail: str = ""

    @classmethod
    def person(cls, user: User, token: ApiToken | None = None) -> "Actor":
        return cls("user", user.get_username(), f"token {token.prefix}" if token else "")


OUTSIDE = Actor("outside", "outside Threadboard")
SYSTEM = Actor("system", "Threadboard")


def record(actor: Actor, action: str, *, session_id: str = "", call_id: str = "", **details: Any) -> AuditEntry:
    """Appends an entry. Call it inside the transaction that makes the change, so that both commit or neither."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_CHAIN_LOCK])
    number, previous_hash = AuditEntry.objects.order_by("-number").values_list("number", "hash").first() or (0, "")
    entry = AuditEntry(
        number=number + 1,
        at=timezone.now(),
        action=action,
        actor_type=actor.type,
        actor_name=actor.name,
        actor_detail=actor.detail,
        session_id=session_id,
        call_id=call_id,
        raw_details=encode(details),
    )
    entry.hash = chained_hash(previous_hash, entry)
    entry.save(force_insert=True)
    return entry


def record_request(actor: Actor, action: str, request: ToolRequest, **details: Any) -> AuditEntry:
    """An entry that holds the whole call, as the card showed it."""
    return record(
        actor,
        action,
        session_id=request.session_id,
        call_id=request.call_id,
        agent=request.agent_name,
        tool=request.tool_name,
        mcp_server=request.call.get("mcp_server_name"),
        input=request.input,
        waited_seconds=max(0, round(((request.ended_at or timezone.now()) - request.opened_at).total_seconds(), 3)),
        **details,
    )


def chained_hash(previous_hash: str, entry: AuditEntry) -> str:
    content = [
        previous_hash,
        entry.number,
        to_stamp(entry.at),
        entry.action,
        entry.actor_type,
        entry.actor_name,
        entry.actor_detail,
        entry.session_id,
        entry.call_id,
        entry.raw_details,
    ]
    return hashlib.sha256(encode(content).encode()).hexdigest()
