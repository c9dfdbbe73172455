"""Appends entries to the audit, each with a hash that covers the one before it."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.utils import timezone

from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.database.transactions import writing
from dashboard.store.models import ApiToken, AuditEntry, AuditHead, ToolRequest, User
from dashboard.trace.fields import encode, storable, to_stamp

_CHAIN_LOCK = 0x7462_0001
_LEADING_RESULT = re.compile(r'\{"result":"(allow|deny|ok|error)"')
_HEAD = Prepared(lambda: AuditHead.objects.order_by("pk").values_list("number", "hash")[:1])
_NEWEST_AFTER = Prepared(
    lambda: AuditEntry.objects.filter(number__gt=slot("number")).order_by("-number").values_list("number", "hash")[:1]
)


@dataclass(frozen=True)
class Actor:
    type: str
    name: str
    detail: str = ""
    role: str = ""
    """A person's role. It decides what they may do, and is not recorded."""

    @classmethod
    def person(cls, user: User, token: ApiToken | None = None) -> "Actor":
        return cls("user", user.get_username(), f"token {token.prefix}" if token else "", (token or user).role)

    def is_person(self, username: str) -> bool:
        return self.type == "user" and self.name == username


OUTSIDE = Actor("outside", "outside Threadboard")
SYSTEM = Actor("system", "Threadboard")


@contextmanager
def exclusively() -> Iterator[None]:
    """A write transaction during which nobody else makes an audited change, so that a check inside it stays true."""
    with writing():
        _lock_chain()
        yield


def record(actor: Actor, action: str, *, session_id: str = "", call_id: str = "", **details: Any) -> AuditEntry:
    """Appends an entry. Call it inside the transaction that makes the change, so that both commit or neither."""
    _lock_chain()
    number, previous_hash = _end_of_chain()
    leading = {"result": details["result"]} if "result" in details else {}
    raw_details = encode(leading | details)
    # The fields would escape these texts on saving, but the hash must cover them as they are stored.
    entry = AuditEntry(
        number=number + 1,
        at=timezone.now(),
        action=action,
        actor_type=actor.type,
        actor_name=storable(actor.name),
        actor_detail=storable(actor.detail),
        session_id=storable(session_id),
        call_id=storable(call_id),
        raw_details=raw_details,
        result=result_in(raw_details),
    )
    entry.hash = chained_hash(previous_hash, entry)
    entry.save()
    AuditHead(pk=1, number=entry.number, hash=entry.hash).save()
    return entry


def result_in(raw_details: str) -> str:
    """The value for the `result` column. `record` writes that key first, so that reading it needs no decoding."""
    found = _LEADING_RESULT.match(raw_details)
    return found[1] if found else ""


def _lock_chain() -> None:
    """SQLite needs no lock: it runs one write transaction at a time."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_CHAIN_LOCK])


def _end_of_chain() -> tuple[int, str]:
    """The stored head, so that a new entry cannot hide a removed one. If the head is behind, the newest entry."""
    head = next(iter(_HEAD.rows()), (0, ""))
    return next(iter(_NEWEST_AFTER.rows(number=head[0])), head)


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
        **({"input_omitted": True} if request.input_omitted else {}),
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
