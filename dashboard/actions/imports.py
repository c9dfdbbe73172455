"""Stores a saved session, in transactions short enough that live events and decisions get in between."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import IO, TypeVar

from django.db import DatabaseError
from django.utils import timezone

from dashboard.actions.errors import Conflict, Invalid
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import gateway
from dashboard.store import audit, models
from dashboard.store.archive import imported, retention
from dashboard.store.archive.json_reader import BrokenFile
from dashboard.store.archive.parsing import Saved, read, text_of_file
from dashboard.store.archive.undo import ImportUndo
from dashboard.store.audit import Actor
from dashboard.store.database.revisions import Revision, revising_one
from dashboard.store.database.transactions import writing
from dashboard.store.ingest.storing import Batch, ingest
from dashboard.store.models import Backlog, PrunedSession, Session
from dashboard.trace.events import QUEUED, Event
from dashboard.trace.fields import from_stamp, moment

T = TypeVar("T")

MEBIBYTE = 1024 * 1024
MAX_FILE_BYTES = 512 * MEBIBYTE
MAX_UPLOAD_BYTES = 64 * MEBIBYTE
EVENTS_PER_BATCH = 500

_REQUESTS_PER_BATCH = 100
_LEASE = timedelta(minutes=2)
"""An import that has written nothing for this long has died."""
_PAUSE_SECONDS = 0.11
"""A writer in another process tries SQLite's lock every 100 ms, and would never find it free without a pause."""
_SECONDS_BETWEEN_PAUSES = 0.4


@dataclass(frozen=True)
class Imported:
    session_id: str
    summary: str


def import_file(actor: Actor, name: str, file: IO[bytes], limit: int = MAX_FILE_BYTES) -> Imported:
    require(actor, Permission.IMPORT)
    content = file.read(limit + 1)
    if len(content) > limit:
        raise too_large(limit)
    try:
        saved = read(gateway.redact_key(text_of_file(content)), limit)
    except BrokenFile as error:
        raise Invalid(str(error)) from None
    if followed := _followed_session_id(saved):
        return Imported(followed, "Nothing changed: this session comes from the API, and a file cannot alter it.")
    try:
        return _store(actor, saved, file=gateway.redact_key(name), sha256=hashlib.sha256(content).hexdigest())
    except DatabaseError as error:
        raise Conflict(f"The database refused it: {' '.join(str(error).split())}.") from error


def too_large(limit: int) -> Invalid:
    return Invalid(f"The file is over the limit of {limit // MEBIBYTE} MiB.")


def _followed_session_id(saved: Saved) -> str | None:
    if not saved.is_bare:
        return Session.objects.filter(pk=saved.id, imported=False).values_list("pk", flat=True).first()
    if first := next((event for event in saved.events if event.stamp), None):
        same = models.Event.objects.filter(event_id=first.id, position=first.stamp or 0, session__imported=False)
        return same.values_list("session_id", flat=True).first()
    return None


def _store(actor: Actor, saved: Saved, **source: str) -> Imported:
    new_events = _new_events(saved)
    if (
        not new_events
        and not imported.new_notes(saved)
        and Session.objects.filter(pk=saved.id, retry_at=None).exists()
        and not retention.is_incomplete(saved.id)
    ):
        return Imported(saved.id, "Nothing changed: it was already imported.")
    with _undone_on_failure(saved) as is_new:
        new_events = _new_events(saved)  # Again, now that no other import can add events.
        for events in _batches_with_pauses(new_events, EVENTS_PER_BATCH):
            with _renewing_lease(saved.id):
                ingest([Batch(saved.id, events)])
        with _revising(saved.id) as revision:
            imported.describe(revision, saved)
        for listed in _batches_with_pauses(saved.requests, _REQUESTS_PER_BATCH):
            with _revising(saved.id) as revision:
                imported.credit(revision, listed)
        with writing():
            with _revising(saved.id) as revision:
                imported.close_open_requests(revision)
                imported.add_notes(revision, saved)
            # Retention counts from `woke_at`, or it would remove an old session as soon as it came in.
            Session.objects.filter(pk=saved.id).update(retry_at=None, woke_at=timezone.now())
            PrunedSession.objects.filter(pk=saved.id).delete()
            audit.record(actor, "session.imported", session_id=saved.id, events=len(new_events), **source)
    count = f"{len(new_events):,} event{'' if len(new_events) == 1 else 's'}"
    return Imported(saved.id, f"Imported {count}." if is_new else f"Added {count} to the earlier import.")


def _new_events(saved: Saved) -> list[Event]:
    """The events that `ingest` would store: unknown ones, and later copies of known ones."""
    rows = models.Event.objects.filter(session_id=saved.id).values_list("log", "event_id", "position")
    stored = {(log, event_id): position for log, event_id, position in rows}

    def is_new(event: Event) -> bool:
        if (position := stored.get((event.log, event.id))) is None:
            return not event.is_queued or bool(event.data.get("id"))
        return event.stamp is not None and (position == QUEUED or position < event.stamp)

    return list(filter(is_new, saved.events))


def _batches_with_pauses(items: list[T], size: int) -> Iterator[list[T]]:
    paused = time.monotonic()
    for start in range(0, len(items), size):
        if time.monotonic() - paused > _SECONDS_BETWEEN_PAUSES:
            time.sleep(_PAUSE_SECONDS)
            paused = time.monotonic()
        yield items[start : start + size]


@contextmanager
def _renewing_lease(session_id: str) -> Iterator[None]:
    with writing():
        if not Session.objects.filter(pk=session_id, imported=True).update(retry_at=timezone.now() + _LEASE):
            raise Conflict("This session turned up in the workspace meanwhile, and now comes from the API.")
        yield


@contextmanager
def _revising(session_id: str) -> Iterator[Revision]:
    with _renewing_lease(session_id), revising_one(session_id) as revision:
        yield revision


@contextmanager
def _undone_on_failure(saved: Saved) -> Iterator[bool]:
    """Yields whether the session is new. A new one stays hidden until its last transaction."""
    with writing():
        session = Session.objects.select_for_update().filter(pk=saved.id).first()
        if session and (not session.imported or (session.retry_at and session.retry_at > timezone.now())):
            raise Conflict("This session is being stored right now. Try again in two minutes.")
        if session and retention.is_incomplete(saved.id):
            retention.discard(saved.id)
            session = None
        before = ImportUndo(session) if session else None
        if session:
            Session.objects.filter(pk=saved.id).update(retry_at=timezone.now() + _LEASE)
        else:
            _create(saved)
    try:
        yield before is None
    except BaseException:
        if before:
            before.restore()
        else:
            retention.discard(saved.id)
        raise


def _create(saved: Saved) -> None:
    now = timezone.now()
    first = next((event.stamp for event in saved.events if event.stamp), None)
    created_at = moment(saved.session.get("created_at")) or (from_stamp(first) if first else now)
    pruned, _ = PrunedSession.objects.get_or_create(pk=saved.id, defaults={"active_at": created_at})
    Session.objects.create(
        id=saved.id,
        created_at=created_at,
        active_at=created_at,
        imported=True,
        fingerprint=pruned.fingerprint,  # So that the follower does not fetch a pruned session again.
        backlog=Backlog.NOTHING,
        retry_at=now + _LEASE,
    )
