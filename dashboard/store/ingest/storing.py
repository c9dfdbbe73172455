"""Stores events, and derives everything else from them in the same transaction.

Repeating, overlapping or reordering batches gives the same state: an event never overwrites what a newer one set.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from dashboard.store import models
from dashboard.store.approvals import requests
from dashboard.store.database.changes import rows_of_events
from dashboard.store.database.prepared import insert
from dashboard.store.database.revisions import Revision, revising
from dashboard.store.ingest import context, workflows
from dashboard.store.models.sessions import SessionOrThread
from dashboard.store.purging.erasers import current_eraser
from dashboard.trace.decoding import decode
from dashboard.trace.events import OUTCOME_DEFINED, PRIMARY, QUEUED, RUN_CREATED, RUN_ENDED, Category, Event
from dashboard.trace.fields import Json, cents, from_stamp, headline, label, mapping, said, to_stamp
from dashboard.trace.secrets.erasing import Eraser
from dashboard.trace.status import GAVE_UP, Status, mentions, reported_status

_STORED_COLUMNS = ("session_id", "event_id", "log", "position")


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive events of one session."""

    session_id: str
    events: Sequence[Event]
    is_live: bool = False
    """The events came by stream. Otherwise a call among them may have an answer that is not read yet."""
    records: Sequence[str] = ()
    """Each event's `as_record()`, if they are encoded already."""


def ingest(
    batches: Sequence[Batch], follower: str | None = None, before_commit: Callable[[], object] = lambda: None
) -> list[int | None]:
    """Returns how many events of each batch were new, or None where `follower` has lost the session."""
    # Before the transaction, since erasing a long event can take more time than Postgres allows one to be idle.
    eraser = current_eraser()
    encoded = [_encoded(batch, eraser) for batch in batches]
    with revising({batch.session_id for batch in batches}, follower, before_commit) as revisions:
        rows = _Rows(batches)
        new_events: defaultdict[Revision, list[tuple[Event, bool]]] = defaultdict(list)
        counts: list[int | None] = []
        for batch, records in zip(batches, encoded, strict=True):
            revision = revisions.get(batch.session_id)
            if revision and revision.eraser is not eraser:  # A purge has just begun.
                records = _encoded(batch, revision.eraser)
            fresh = list(rows.upsert(revision, records)) if revision else []
            if revision and fresh:
                new_events[revision] += [(event, batch.is_live) for event in fresh]
            counts.append(len(fresh) if revision else None)
        rows.save()
        now = timezone.now()
        for revision, events in new_events.items():
            for event, _ in events:
                apply(revision, event, now)
            if any(event.type in (RUN_CREATED, RUN_ENDED) for event, _ in events):
                workflows.count_open_runs(revision)
        requests.settle_after(new_events)
    return counts


def unseen(session_id: str, events: Sequence[Event]) -> list[Event]:
    """Leaves out the events that are stored already, with the same stamp."""
    stored = set(rows_of_events({session_id: {event.id for event in events}}, _STORED_COLUMNS))
    return [event for event in events if (session_id, event.id, event.log, event.stamp) not in stored]


class _Rows:
    """The event rows of one transaction, looked up and inserted together."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self._positions: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        self._new: dict[tuple[str, str, str], Json] = {}
        event_ids: defaultdict[str, set[str]] = defaultdict(set)
        for batch in batches:
            event_ids[batch.session_id].update([event.id for event in batch.events])
        for session_id, event_id, log, position in rows_of_events(event_ids, _STORED_COLUMNS):
            self._positions[session_id, event_id][log] = position

    def upsert(self, revision: Revision, records: Sequence[tuple[Event, str]]) -> Iterator[Event]:
        """Yields the events that are new to their log, or newly stamped."""
        session = revision.session
        previous = None
        for event, record in records:
            if event.is_queued and not event.data.get("id"):
                continue  # Without an id, it could not be matched to the processed copy that follows.
            previous = event.stamp or previous or session.newest_stamp or to_stamp(session.created_at)
            position = QUEUED if event.is_queued else previous
            copies = self._positions[session.id, event.id]
            if event.log not in copies:
                self._add(revision, event, record, position, is_copy=bool(copies))
            elif event.stamp and (copies[event.log] == QUEUED or copies[event.log] < event.stamp):
                self._restamp(revision, event, record, position)
            else:
                continue
            copies[event.log] = position
            session.newest_stamp = max(session.newest_stamp, event.stamp or 0)
            yield event

    def _add(self, revision: Revision, event: Event, record: str, position: int, *, is_copy: bool) -> None:
        session = revision.session
        row = self._new[session.id, event.id, event.log] = {
            "session_id": session.id,
            "log": event.log,
            "event_id": event.id,
            "type": event.type,
            "category": str(event.category),
            "position": position,
            "thread_id": event.thread_id,
            "call_id": event.call_id,
            "tool_name": label(event.data.get("name")) if event.category is Category.CALL else "",
            "is_error": event.is_error,
            "is_copy": is_copy,
            "is_denied_by_policy": event.is_denied_by_policy,
            "stop_reason": event.stop_reason,
            "peer_thread_id": event.peer_thread_id,
            "raw": record,
            "change": session.change,
        }
        if not is_copy:
            session.event_count += 1
        if row["is_error"] or row["is_denied_by_policy"]:
            revision.mark_errors_stale()

    def _restamp(self, revision: Revision, event: Event, record: str, position: int) -> None:
        if row := self._new.get((revision.session.pk, event.id, event.log)):
            row.update(position=position, raw=record)
        else:
            stored = revision.session.events.filter(event_id=event.id, log=event.log)
            stored.update(position=position, raw=record, change=revision.change)

    def save(self) -> None:
        insert(models.Event, self._new.values())


def _encoded(batch: Batch, eraser: Eraser | None) -> list[tuple[Event, str]]:
    """Each event with the text to store, both without what has been purged."""
    records = []
    for event, record in zip(batch.events, batch.records or map(Event.as_record, batch.events), strict=True):
        erased = eraser.json(record) if eraser else record
        records.append((event if erased is record else event.with_data(decode(erased)), erased))
    return records


def apply(revision: Revision, event: Event, now: datetime) -> None:
    session = revision.session
    stamp = event.stamp or session.newest_stamp
    happened_at = from_stamp(stamp) if stamp else session.created_at
    session.active_at = max(session.active_at, happened_at)

    for mention in mentions(event):
        thread = revision.thread(mention.thread_id, happened_at)
        if (mention.is_child and not thread.is_child) or (mention.agent_name and not thread.agent_name):
            thread.is_child |= mention.is_child
            thread.agent_name = thread.agent_name or mention.agent_name
            revision.mark_state_stale()

    if not event.call_id:  # Calls and their replies count through requests.
        _apply_status(revision, event, stamp, happened_at, now)


def _apply_status(revision: Revision, event: Event, stamp: int, happened_at: datetime, now: datetime) -> None:
    session = revision.session
    if event.type == "session.thread_created" and event.thread_id != PRIMARY:
        revision.thread(event.thread_id, happened_at).note_workflow_run(event.data)
    if report := reported_status(event):
        thread_id, status = report
        row = _session_or_thread(revision, thread_id, happened_at)
        _report(row, status, event.stop_reason, stamp, now)
        if row is session and status is Status.IDLE and event.stop_reason != "requires_action":
            session.rested_stamp = max(session.rested_stamp, stamp)
        revision.mark_state_stale()
    elif event.type == "user.interrupt" and event.stamp:
        session.note_interrupt(event.thread_id, event.stamp)
        revision.mark_state_stale()
    elif event.is_fatal:
        _note_stop(_session_or_thread(revision, event.thread_id, happened_at), GAVE_UP, stamp)
        revision.mark_state_stale()
    elif event.log == PRIMARY and event.type == "session.deleted":
        session.mark_deleted(happened_at)
        _report(session, Status.TERMINATED, "", stamp, now)
        revision.mark_state_stale()
    elif event.log == PRIMARY and event.type in ("user.message", OUTCOME_DEFINED):
        _note_message(session, event)
    elif event.log == PRIMARY and event.category in (Category.SPAN, Category.OTHER):
        _describe(session, event, stamp)


def _session_or_thread(revision: Revision, thread_id: str, seen_at: datetime) -> SessionOrThread:
    return revision.session if thread_id == PRIMARY else revision.thread(thread_id, seen_at)


def _report(row: SessionOrThread, status: Status, stop_reason: str, stamp: int, now: datetime) -> None:
    if stamp >= row.status_stamp and row.archived_at is None:
        row.reported_status, row.status_stamp, row.status_heard_at = status, stamp, now
    if status is Status.RUNNING:
        row.resumed_stamp = max(row.resumed_stamp, stamp)
    if status is not Status.TERMINATED:
        _note_stop(row, stop_reason, stamp)


def _note_stop(row: SessionOrThread, stop_reason: str, stamp: int) -> None:
    """Kept apart from the status, because the session and thread lists report a status but no reason."""
    if stamp >= row.stop_stamp:
        row.stop_reason, row.stop_stamp = stop_reason, stamp


def _note_message(session: models.Session, event: Event) -> None:
    stamp = event.stamp or QUEUED
    is_first = not session.first_message or stamp < session.first_message_stamp
    if is_first and (text := headline(said(event.data))):
        session.first_message, session.first_message_stamp = text, stamp


def _describe(session: models.Session, event: Event, stamp: int) -> None:
    data = event.data
    if event.type == "session.usage":
        # Usage is cumulative, so the largest figure is the newest.
        session.cost_cents = max(session.cost_cents, cents(mapping(data.get("usage")).get("list_cost")) or 0)
    elif event.type != "session.updated":
        return
    if "title" in data and stamp >= session.title_stamp:
        session.set_title(label(data["title"]))
        session.title_stamp = stamp
    if event.type == "session.updated" and mapping(data.get("metadata")):  # Clearing it shows only in the object.
        context.update_metadata(session, data, stamp)
    if "budget" in data and stamp >= session.budget_stamp:
        session.budget_cents, session.budget_stamp = cents(mapping(data["budget"]).get("max_list_cost")), stamp
