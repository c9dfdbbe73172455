"""Stores a saved session, in transactions short enough that live events and decisions get in between."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import PurePath
from typing import IO, Any, TypeVar

from django.db import DatabaseError
from django.utils import timezone

from dashboard.actions.errors import Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import gateway
from dashboard.store import audit, models
from dashboard.store.archive import duplicates, imported, pages, retention
from dashboard.store.archive.json_reader import BrokenFile
from dashboard.store.archive.parsing import Saved, read
from dashboard.store.archive.undo import ImportUndo
from dashboard.store.audit import Actor
from dashboard.store.database.revisions import Revision, revising_one
from dashboard.store.database.transactions import writing
from dashboard.store.ingest.storing import Batch, ingest
from dashboard.store.models import Backlog, PrunedSession, Session
from dashboard.store.purging.steps import repeating_purges_begun_meanwhile
from dashboard.trace.events import QUEUED, Event
from dashboard.trace.fields import from_stamp, moment
from dashboard.trace.text.files import NotText, text_of_file

T = TypeVar("T")
Opener = Callable[[], IO[bytes]]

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
class Outcome:
    name: str
    summary: str
    session_id: str = ""
    """Empty if the file was refused."""


@dataclass(frozen=True)
class _File:
    number: int
    name: str
    sha256: str
    saved: Saved


def import_files(actor: Actor, files: Sequence[tuple[str, Opener]], limit: int = MAX_FILE_BYTES) -> list[Outcome]:
    """Takes each file's name and a function that opens it. Returns an outcome for each, in the same order."""
    require(actor, Permission.IMPORT)
    outcomes: dict[int, Outcome] = {}
    paged: list[_File] = []
    for number, (name, open_file) in enumerate(files):
        try:
            file = _read(number, name, open_file, limit)
        except (BrokenFile, NotText) as error:
            outcomes[number] = Outcome(name, str(error))
            continue
        if file.saved.is_paged and file.saved.is_bare:
            paged.append(file)
        else:
            _import_session(actor, [file], outcomes)
    for log in pages.group([file.saved for file in paged]):
        _import_session(actor, [paged[index] for index in log], outcomes)
    return [_with_missing_pages(outcomes[number]) for number in range(len(files))]


def _read(number: int, name: str, open_file: Opener, limit: int) -> _File:
    try:
        with open_file() as file:
            is_too_large = file.seekable() and file.seek(0, os.SEEK_END) > limit
            if file.seekable():
                file.seek(0)
            content = b"" if is_too_large else file.read(limit + 1)
    except OSError as error:
        raise BrokenFile(f"{error.strerror}.") from None
    if is_too_large or len(content) > limit:
        raise BrokenFile(f"The file is over the limit of {limit // MEBIBYTE} MiB.")
    saved = read(gateway.redact_key(text_of_file(content, "surrogatepass")), limit, gateway.redact_event)
    return _File(number, name, hashlib.sha256(content).hexdigest(), saved)


@repeating_purges_begun_meanwhile()
def _import_session(actor: Actor, files: list[_File], outcomes: dict[int, Outcome]) -> None:
    """Takes one file, or the pages of one log, and adds to `outcomes`."""
    names = gateway.redact_key(", ".join(PurePath(file.name).name for file in files))
    saved, replaced = pages.join([file.saved for file in files]) if files[1:] else files[0].saved, list[str]()
    try:
        saved, replaced = duplicates.resolve(saved)
        saved = imported.without_purged(saved)
        session_id = saved.id
        if Session.objects.filter(pk=saved.id, imported=False).exists():
            summary = "Nothing changed: this session comes from the API, and a file cannot alter it."
            replaced = []
        else:
            summary = _store(actor, saved, replaced, file=names, sha256=", ".join(file.sha256 for file in files))
            if saved.is_subagents_log and saved.missing_pages:
                summary += " This is only part of a subagent's log."
    except Conflict as refusal:
        session_id, summary = "", str(refusal)
    except DatabaseError as error:
        session_id, summary = "", f"The database refused it: {' '.join(str(error).split())}."
    for number, earlier in outcomes.items():
        if session_id and earlier.session_id in replaced:
            outcomes[number] = replace(earlier, session_id=session_id)
    for page, file in enumerate(files, 1):
        place = f"Joined as page {page} of {len(files)}. " if files[1:] else ""
        outcomes[file.number] = Outcome(file.name, place + summary, session_id)


def _with_missing_pages(outcome: Outcome) -> Outcome:
    """Call it after the last file, which may have completed the session."""
    if session := Session.objects.filter(pk=outcome.session_id).exclude(missing_pages="").defer("raw").first():
        advice = "Import all its pages together."
        return replace(outcome, summary=f"{outcome.summary} {session.get_missing_pages_display()} {advice}")
    return outcome


def _store(actor: Actor, saved: Saved, replaced: list[str], **source: Any) -> str:
    missing_pages = duplicates.missing_pages_with(saved)
    if (
        not replaced
        and not _new_events(saved)
        and not imported.new_notes(saved)
        and not imported.has_new_decisions(saved)
        and Session.objects.filter(pk=saved.id, retry_at=None, missing_pages=missing_pages).exists()
        and not retention.is_incomplete(saved.id)
    ):
        return "Nothing changed: it was already imported."
    source |= {"replaced": replaced} if replaced else {}
    with _undone_on_failure(saved) as is_new:
        new_events = _new_events(saved)  # Again, now that no other import can add events.
        for events in _batches_with_pauses(new_events, EVENTS_PER_BATCH):
            ingest([Batch(saved.id, events)], before_commit=partial(_renew_lease, saved.id))
        with _revising(saved.id) as revision:
            imported.describe(revision, saved)
        for listed in _batches_with_pauses(saved.requests, _REQUESTS_PER_BATCH):
            with _revising(saved.id) as revision:
                imported.credit(revision, listed)
        with writing():
            with _revising(saved.id) as revision:
                imported.close_open_requests(revision)
                imported.add_notes(revision, saved)
                revision.session.missing_pages = missing_pages
            # Retention counts from `woke_at`, or it would remove an old session as soon as it came in.
            Session.objects.filter(pk=saved.id).update(retry_at=None, woke_at=timezone.now())
            PrunedSession.objects.filter(pk=saved.id).delete()
            audit.record(actor, "session.imported", session_id=saved.id, events=len(new_events), **source)
    count = f"{len(new_events):,} event{'' if len(new_events) == 1 else 's'}"
    duplicates.remove(replaced, saved.id)
    if replaced:
        return f"Imported {count}, in place of the earlier import of the same events."
    return f"Imported {count}." if is_new else f"Added {count} to the earlier import."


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


def _renew_lease(session_id: str) -> None:
    """Call it in each transaction, which it rolls back if the session is no longer the import's."""
    if not Session.objects.filter(pk=session_id, imported=True).update(retry_at=timezone.now() + _LEASE):
        raise Conflict("This session turned up in the workspace meanwhile, and now comes from the API.")


@contextmanager
def _revising(session_id: str) -> Iterator[Revision]:
    with writing():
        _renew_lease(session_id)
        with revising_one(session_id) as revision:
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
