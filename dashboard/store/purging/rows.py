"""Erases credentials from one table's rows. It goes by the models, so a new table or column is covered."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import Model, QuerySet
from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store import search
from dashboard.store.audit import redaction
from dashboard.store.database.revisions import Revision, revising
from dashboard.store.database.transactions import announce
from dashboard.store.models import (
    AuditEntry,
    Delivery,
    Event,
    MergedTimeline,
    Purge,
    RequestState,
    Rule,
    Session,
    ToolRequest,
    User,
)
from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.requests import fingerprint_of
from dashboard.trace.decoding import decode
from dashboard.trace.secrets.erasing import Eraser

MAX_ROWS_PER_STEP = 200
MAX_CHARACTERS_PER_STEP = 500_000
MAX_CHANGES_PER_STEP = 20

_LOOKED_UP_BY = ("hash", "digest", "cause", "fingerprint", "incident", "log", "follower", "rerun_of")

Erasing = Callable[[str, str], str]
"""Takes a column's name and its text, and gives the text without the credentials."""


class MustWait(Exception):
    """The row cannot be changed yet. The message is for the admin."""


def tables() -> dict[str, type[Model]]:
    """By name, each after those from which its text is copied."""
    stored = (model for model in apps.get_app_config("store").get_models() if model not in (Purge, User))
    first: list[type[Model]] = [Event, Session]
    last: list[type[Model]] = [ToolRequest, AuditEntry]
    others = [model for model in stored if model not in first + last and _columns(model)]
    return {model._meta.db_table: model for model in (*first, *others, *last)}


@cache
def _columns(model: type[Model]) -> list[str]:
    texts = (field for field in model._meta.concrete_fields if isinstance(field, StorableTextField))
    names = (field.name for field in texts if not field.unique and not field.choices)
    return [name for name in names if not name.endswith("_id") and name not in _LOOKED_UP_BY]


def erasing_with(eraser: Eraser) -> Erasing:
    """It remembers its results, so that `erase` need not do the slow work of `find_some` again in its transaction."""

    @cache
    def erased(column: str, text: str) -> str:
        try:
            return eraser.json(text) if column.startswith("raw") else eraser.text(text)
        except ValueError:  # Damaged JSON must not stop the purge.
            return eraser.text(text)

    return erased


def find_some(model: type[Model], after: Any, erasing: Erasing) -> tuple[list[Any], Any]:
    """The keys of the next rows that hold a credential, and the last key read, which is None at the table's end."""
    rows: QuerySet[Any, Any] = QuerySet(model).order_by("pk").values("pk", *_columns(model))
    batch = (rows if after is None else rows.filter(pk__gt=after))[:MAX_ROWS_PER_STEP]
    found, size = [], 0
    for count, row in enumerate(batch.iterator(chunk_size=8), 1):
        key = row.pop("pk")
        found += [key] if _changes(row, erasing) else []
        size += sum(len(text or "") for text in row.values())
        if count == MAX_ROWS_PER_STEP or size >= MAX_CHARACTERS_PER_STEP or len(found) == MAX_CHANGES_PER_STEP:
            return found, key
    return found, None


def _changes(row: dict[str, str], erasing: Erasing) -> dict[str, Any]:
    return {column: erased for column, text in row.items() if text and (erased := erasing(column, text)) != text}


def erase(model: type[Model], keys: list[Any], erasing: Erasing, purge: Purge) -> None:
    """Call it in a transaction. It reads the rows again, since they may have changed."""
    rows: QuerySet[Any] = QuerySet(model).filter(pk__in=keys)
    changed = []
    with _revising_sessions(rows) as revisions:
        for row in rows.select_for_update().order_by("pk"):
            values = _changes({name: getattr(row, name) for name in _columns(model)}, erasing)
            if not values or (isinstance(row, AuditEntry) and row.action == redaction.ACTION):
                continue
            values |= _consequences(row, values)
            if revision := revisions.get(getattr(row, "session_id", "")):
                values["change"] = revision.change
            rows.filter(pk=row.pk).update(**values)
            changed.append(row.pk)
        if model is Event:
            MergedTimeline.objects.filter(pk__in=revisions).delete()
            if not search.index_again(keys):
                raise MustWait("It waits for search to index the newest events.")
    if model is AuditEntry and changed:
        redaction.record_redaction(changed, purge.pk)
    announce(bus.INBOX, bus.ATTENTION)


def _revising_sessions(rows: QuerySet[Any]) -> AbstractContextManager[dict[str, Revision]]:
    """Raises the sessions' change numbers, so that open pages and derived tables follow."""
    if not hasattr(rows.model, "change") or rows.model is MergedTimeline:
        return nullcontext({})
    return revising(set(rows.values_list("pk" if rows.model is Session else "session_id", flat=True)))


def _consequences(row: Model, values: dict[str, Any]) -> dict[str, Any]:
    if isinstance(row, Rule):
        return {"changed_at": timezone.now()}  # Judgements are remembered by it.
    if not isinstance(row, ToolRequest):
        return {}
    if "raw_decision" in values and row.state == RequestState.SENDING and row.delivery != Delivery.ACCEPTED:
        raise MustWait("A decision that holds the credential has not reached the API. Wait, or withdraw it.")
    return {"fingerprint": fingerprint_of(decode(values["raw_call"]))} if "raw_call" in values else {}
