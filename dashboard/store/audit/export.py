"""Writes audit entries as JSON Lines, which are exact, and as CSV, which is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import regex

from dashboard.store.audit import queries
from dashboard.store.audit.queries import Entries
from dashboard.store.models import AuditEntry
from dashboard.trace.fields import Json, encode

_BATCH = 500
_ENTRY_COLUMNS = ("number", "at", "action", "actor_type", "actor_name", "actor_detail", "session_id", "call_id")
_DETAIL_COLUMNS = ("agent", "tool", "result", "reason", "waited_seconds", "ran", "input")

_INVISIBLE = regex.compile(r"[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]")
# Where the list separator is a semicolon, a spreadsheet starts a cell after each one, whatever our quotes say.
# The signs come in plain, full-width, small, raised and lowered forms.
_BEFORE_FORMULA = regex.compile(
    r'(?:^|(?<=;))(?=[\s"]*+[-=+@\uff0d\uff1d\uff0b\uff20\ufe63\ufe66\ufe62\ufe6b\u207a\u207c\u208a\u208c\ufb29\u2a75\u2a76])'
)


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


def as_json(entry: AuditEntry) -> str:
    """An `Entry`. Takes one that was read through `with_previous_hash`."""
    shape = Entry(
        number=entry.number,
        at=entry.at,
        action=entry.action,
        actor=Actor(entry.actor_type, entry.actor_name, entry.actor_detail),
        session_id=entry.session_id or None,
        call_id=entry.call_id or None,
        details=entry.details,
        previous_hash=vars(entry)["previous_hash"] or "",
        hash=entry.hash,
    )
    return encode(vars(shape) | {"at": entry.at.isoformat(), "actor": vars(shape.actor)})


def as_json_lines(entries: Entries) -> Iterator[str]:
    for batch in _batches(queries.with_previous_hash(entries)):
        yield "".join(f"{as_json(entry)}\n" for entry in batch)


def as_csv(entries: Entries) -> Iterator[str]:
    yield _csv([(*_ENTRY_COLUMNS, *_DETAIL_COLUMNS, "other_details", "hash")])
    for batch in _batches(entries):
        runs = queries.runs(batch)
        yield _csv(_row(entry, runs.get((entry.session_id, entry.call_id))) for entry in batch)


def escape_for_spreadsheet(text: str) -> str:
    """The text on one line, with an apostrophe wherever a spreadsheet could see a formula begin."""
    return _BEFORE_FORMULA.sub("'", _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text))


def _batches(entries: Entries) -> Iterator[list[AuditEntry]]:
    """Oldest first. Each is a query of its own, so that a slow download holds no transaction."""
    batch, has_more = queries.batch(entries.order_by("number"), _BATCH)
    yield batch
    while has_more:
        batch, has_more = queries.batch(entries.filter(number__gt=batch[-1].number).order_by("number"), _BATCH)
        yield batch


def _row(entry: AuditEntry, ran: str | None) -> list[Any]:
    details = dict(entry.details)
    if ran and entry.action == "request.answered":
        details["ran"] = ran
    own = [entry.at.isoformat() if name == "at" else getattr(entry, name) for name in _ENTRY_COLUMNS]
    named = [details.pop(name, "") for name in _DETAIL_COLUMNS]
    return [*own, *named, details or "", entry.hash]


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    cells = ([escape_for_spreadsheet(cell if isinstance(cell, str) else encode(cell)) for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(cells)
    return text.getvalue()
