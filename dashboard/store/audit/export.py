"""Writes audit entries as JSON Lines, which are exact, and as CSV, which is safe to open in a spreadsheet."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dashboard.runtime import spreadsheet
from dashboard.store.audit import queries
from dashboard.store.audit.queries import Entries
from dashboard.store.models import AuditEntry
from dashboard.trace.fields import Json, encode
from dashboard.trace.secrets import mask

_BATCH = 500
_ENTRY_COLUMNS = ("number", "at", "action", "actor_type", "actor_name", "actor_detail", "session_id", "call_id")
_DETAIL_COLUMNS = ("agent", "tool", "result", "reason", "waited_seconds", "ran", "input")


@dataclass
class Actor:
    type: str
    name: str
    detail: str = ""


@dataclass
class Entry:
    number: int
    at: datetime
    action: str
    actor: Actor
    session_id: str | None
    call_id: str | None
    details: Json
    previous_hash: str
    hash: str


def as_json(entry: AuditEntry, *, exact: bool) -> str:
    """An `Entry`. Takes one that was read through `with_previous_hash`."""
    shape = Entry(
        number=entry.number,
        at=entry.at,
        action=entry.action,
        actor=Actor(entry.actor_type, entry.actor_name, entry.actor_detail),
        session_id=entry.session_id or None,
        call_id=entry.call_id or None,
        details=_details(entry, exact),
        previous_hash=vars(entry)["previous_hash"] or "",
        hash=entry.hash,
    )
    return encode(vars(shape) | {"at": entry.at.isoformat(), "actor": vars(shape.actor)})


def as_json_lines(entries: Entries, *, exact: bool) -> Iterator[str]:
    for batch in _batches(queries.with_previous_hash(entries)):
        yield "".join(f"{as_json(entry, exact=exact)}\n" for entry in batch)


def as_csv(entries: Entries, *, exact: bool) -> Iterator[str]:
    header = (*_ENTRY_COLUMNS, *_DETAIL_COLUMNS, "other_details", "hash")
    return spreadsheet.as_csv(header, _rows(entries, exact))


def _details(entry: AuditEntry, exact: bool) -> Json:
    return entry.exact_details if exact else mask(entry.exact_details)


def _rows(entries: Entries, exact: bool) -> Iterator[list[Any]]:
    for batch in _batches(entries):
        runs = queries.runs(batch)
        yield from (_row(entry, runs.get((entry.session_id, entry.call_id)), exact) for entry in batch)


def _batches(entries: Entries) -> Iterator[list[AuditEntry]]:
    """Oldest first. Each is a query of its own, so that a slow download holds no transaction."""
    batch, has_more = queries.batch(entries.order_by("number"), _BATCH)
    yield batch
    while has_more:
        batch, has_more = queries.batch(entries.filter(number__gt=batch[-1].number).order_by("number"), _BATCH)
        yield batch


def _row(entry: AuditEntry, ran: str | None, exact: bool) -> list[Any]:
    details = dict(_details(entry, exact))
    if ran and entry.action == "request.answered":
        details["ran"] = ran
    own = [getattr(entry, name) for name in _ENTRY_COLUMNS]
    named = [details.pop(name, "") for name in _DETAIL_COLUMNS]
    return [*own, *named, details or "", entry.hash]
