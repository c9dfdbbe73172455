"""Stores session and thread objects. They supply what the logs lack, and show which logs to read."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboard.store.approvals import requests
from dashboard.store.archive import retention
from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.database.revisions import Revision, revising, revising_one
from dashboard.store.database.transactions import writing
from dashboard.store.ingest import context
from dashboard.store.models import Backlog, Session
from dashboard.store.models.sessions import SessionOrThread
from dashboard.trace import dialect
from dashboard.trace.fields import Json, cents, encode, label, mapping, moment, to_stamp
from dashboard.trace.status import BUSY, Status

MAX_OBJECT_LAG = timedelta(seconds=1)
"""A session or thread object can be this far behind its events."""
_JUST_CREATED = timedelta(minutes=1)
MAX_NEW_LIVE_SESSIONS = 20
"""More new sessions than this at once are read as history, so that they cannot delay a session with a waiting call."""

_KNOWN = Prepared(
    lambda: Session.objects.filter(pk__in=slots("ids"), imported=False).values_list(
        "pk", "fingerprint", "reported_status", "deleted_at"
    )
)


class Changed(NamedTuple):
    by_id: dict[str, Json]
    is_backlog: bool
    """More of them are new than `MAX_NEW_LIVE_SESSIONS`."""

    def in_parts(self, size: int) -> Iterator["Changed"]:
        items = list(self.by_id.items())
        return (self._replace(by_id=dict(items[start : start + size])) for start in range(0, len(items), size))


def changed_sessions(listed: Sequence[Json]) -> Changed:
    """The listed sessions that differ from what is stored."""
    by_id = {session_id: data for data in listed if (session_id := label(data.get("id")))}
    known = {row[0]: tuple(row[1:]) for row in _KNOWN.rows(ids=by_id)}
    changed = [key for key, data in by_id.items() if known.get(key) != (_fingerprint(data), _status(data), None)]
    unknown = {key: _fingerprint(by_id[key]) for key in changed if key not in known}
    ended = [key for key in unknown if _status(by_id[key]) is Status.TERMINATED]
    pruned = retention.unchanged_since_removal(unknown, ended) if unknown else ()
    is_backlog = len(unknown) - len(pruned) > MAX_NEW_LIVE_SESSIONS
    return Changed({key: by_id[key] for key in changed if key not in pruned}, is_backlog)


def record_sessions(listed: Sequence[Json], asked_at: datetime) -> None:
    """Takes sessions from a list that was requested at `asked_at`."""
    if (changed := changed_sessions(listed)).by_id:
        record_changed(changed, asked_at)


def record_changed(changed: Changed, asked_at: datetime) -> None:
    by_id, now = changed.by_id, timezone.now()
    with writing():
        if absent := by_id.keys() - {row[0] for row in _KNOWN.rows(ids=by_id)}:
            _create({key: by_id[key] for key in sorted(absent)}, now, is_backlog=changed.is_backlog)
        with revising(by_id) as revisions:
            for session_id, revision in revisions.items():
                session = revision.session
                if not session.imported and not (session.deleted_at and _has_newer_status(session, asked_at)):
                    _note_activity(session, by_id[session_id], now)
                    describe_session(revision, by_id[session_id], asked_at)


def describe_session(revision: Revision, data: Json, asked_at: datetime) -> None:
    session, data = revision.session, revision.without_purged(data)
    updated_at = moment(data.get("updated_at")) or session.created_at
    was = (session.reported_status, session.archived_at, session.deleted_at, session.agent_name)
    _observe(session, data, asked_at)
    session.agent_name = label(mapping(data.get("agent")).get("name"))
    context.describe(session, data, to_stamp(updated_at))
    session.active_at = max(session.active_at, updated_at)
    session.set_title(label(data.get("title")))
    session.budget_cents = cents(mapping(data.get("budget")).get("max_list_cost"))
    session.title_stamp = max(session.title_stamp, to_stamp(updated_at))
    session.budget_stamp = max(session.budget_stamp, to_stamp(updated_at))
    session.deleted_at = None
    if was != (session.reported_status, session.archived_at, session.deleted_at, session.agent_name):
        revision.mark_state_stale()
        if session.event_count:
            requests.settle_open(revision)


def record_threads(session_id: str, listed: Sequence[Json], asked_at: datetime, follower: str | None = None) -> None:
    with revising_one(session_id, follower) as revision:
        for data in map(revision.without_purged, listed):
            if thread_id := label(data.get("id")):
                thread = revision.thread(thread_id, moment(data.get("created_at")) or asked_at)
                thread.agent_name = dialect.thread_agent_name(data) or thread.agent_name
                thread.is_child |= bool(data.get("parent_thread_id"))
                thread.note_workflow_run(data)
                if _observe(thread, data, asked_at) and thread.reported_status in BUSY:
                    thread.status_stamp = max(thread.status_stamp, revision.session.rested_stamp)
        revision.mark_state_stale()
        requests.settle_open(revision)


def record_deletion(*session_ids: str) -> None:
    """The sessions are gone upstream. Here, everything stays."""
    with revising(session_ids) as revisions:
        for revision in revisions.values():
            session = revision.session
            session.mark_deleted(session.deleted_at or timezone.now())
            session.reported_status = Status.TERMINATED
            revision.mark_state_stale()
            requests.settle_open(revision)


def _create(by_id: Mapping[str, Json], now: datetime, *, is_backlog: bool) -> None:
    retention.clear_for_refetch(by_id)
    new = [_new_session(session_id, data, now) for session_id, data in by_id.items()]
    if not is_backlog:
        for session in new:
            # Not `now`, or the older sessions that a list gives later would be read first.
            session.woke_at = min(session.created_at, now) if session.created_at > now - _JUST_CREATED else None
    Session.objects.bulk_create(new, ignore_conflicts=True)


def _new_session(session_id: str, data: Json, now: datetime) -> Session:
    created_at = moment(data.get("created_at")) or now
    updated_at = moment(data.get("updated_at")) or created_at
    return Session(id=session_id, created_at=created_at, active_at=created_at, behind_since=min(now, updated_at))


def _note_activity(session: Session, data: Json, now: datetime) -> None:
    fingerprint = _fingerprint(data)
    if fingerprint == session.fingerprint and not session.deleted_at:
        return
    if session.fingerprint:
        session.woke_at = now
    session.fingerprint, session.retry_at = fingerprint, None
    if _status(data) is Status.TERMINATED:
        session.backlog, session.behind_since = Backlog.ENDED_LOG, None
    else:
        session.backlog = Backlog.OPEN_LOG
        if not session.follower or session.deleted_at:
            session.behind_since = session.behind_since or now


def _observe(row: SessionOrThread, data: Json, asked_at: datetime) -> bool:
    """Takes the object's status, unless an event has reported a newer one. Returns whether it took it."""
    row.raw = encode(data)
    row.archived_at = row.archived_at or moment(data.get("archived_at"))
    row.cost_cents = max(row.cost_cents, cents(mapping(data.get("usage")).get("list_cost")) or 0)
    updated = to_stamp(moment(data.get("updated_at")) or row.created_at)
    if _has_newer_status(row, asked_at) and updated <= row.status_stamp and not row.archived_at:
        return False
    status = Status.TERMINATED if row.archived_at else _status(data)
    # Advance the stamp on a new status even if `updated_at` is unchanged: that is what triggers a read of the log.
    row.status_stamp = max(row.status_stamp + (status != row.reported_status), updated)
    row.reported_status = status
    return True


def _has_newer_status(row: SessionOrThread, asked_at: datetime) -> bool:
    """Whether an event has reported a status that a list requested at `asked_at` may not show yet."""
    return row.status_heard_at is not None and row.status_heard_at > asked_at - MAX_OBJECT_LAG


def _status(data: Json) -> Status:
    if data.get("archived_at"):
        return Status.TERMINATED
    return next((status for status in Status if status == data.get("status")), Status.IDLE)


def _fingerprint(data: Json) -> str:
    """A hash that changes when the session is active. Leaves out the timers, which advance even while it is not."""
    usage = {name: value for name, value in mapping(data.get("usage")).items() if name != "active_seconds"}
    fields = [usage, *(data.get(name) for name in ("updated_at", "status", "archived_at", "title", "budget"))]
    return hashlib.sha256(encode(fields).encode()).hexdigest()[:16]
