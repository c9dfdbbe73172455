"""Finds a file's session among the stored ones when their ids differ, since a file of events alone names none."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import Exists, Min, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast

from dashboard.store.archive import retention
from dashboard.store.archive.parsing import MADE_UP_ID, Saved, in_time_order, of_events
from dashboard.store.database.changes import rows_of_events
from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.database.transactions import writing
from dashboard.store.models import Event, Session, SessionNote
from dashboard.store.models.sessions import MissingPages
from dashboard.trace import events

_IDS_PER_QUERY = 500
_OVERLAP_COLUMNS = ("session_id", "thread_id", "event_id", "position")


class _Overlap(NamedTuple):
    """What an event shows that a file and a stored session both hold."""

    stored_thread: str
    primary_log_in_file: str
    """The file's name for the log that the session stores as its primary."""


def resolve(saved: Saved) -> tuple[Saved, list[str]]:
    """The file under the id to store it by, and the earlier imports that it replaces, whose events it takes over."""
    overlaps = _overlaps(saved)
    if saved.is_bare and overlaps:
        # A session that knows the file as a subagent's log goes before one that was made of that log alone.
        session_id = min(
            overlaps,
            key=lambda each: (each.startswith(MADE_UP_ID), not overlaps[each].stored_thread, each != saved.id, each),
        )
        saved = replace(saved, session=saved.session | {"id": session_id})
        if log := overlaps[session_id].stored_thread:
            saved = replace(saved, events=[events.Event.read(log, event.data) for event in saved.events])
            overlaps = _overlaps(saved)
    replaced = [each for each in overlaps if each != saved.id and each.startswith(MADE_UP_ID)]
    known = {(event.log, event.id) for event in saved.events} if replaced else set()
    for session_id in replaced:
        rows = Event.objects.filter(session_id=session_id).order_by("position", "id")
        earlier = (events.Event.read(row.log or overlaps[session_id].primary_log_in_file, row.exact) for row in rows)
        extra = [event for event in earlier if (event.log, event.id) not in known]
        known.update((event.log, event.id) for event in extra)
        saved = replace(saved, events=in_time_order([saved.events, extra]))
    if saved.is_bare and overlaps:
        primary = [event for event in saved.events if event.log == events.PRIMARY]
        saved = replace(saved, session=(of_events(primary).session if primary else {}) | {"id": saved.id})
    return saved, replaced


def remove(replaced: list[str], kept: str) -> None:
    for session_id in replaced:
        with writing():
            SessionNote.objects.filter(session_id=session_id).update(session_id=kept)
            Session.objects.filter(rerun_of=session_id).update(rerun_of=kept)
        retention.discard(session_id)


def missing_pages_with(saved: Saved) -> str:
    """What the session's own log lacks once the file is added. Whichever reaches further knows."""
    session = Session.objects.filter(pk=saved.id).defer("raw").first()
    if session is None or retention.is_incomplete(saved.id):
        return saved.missing_pages
    if saved.is_subagents_log:
        return session.missing_pages
    oldest = session.events.aggregate(oldest=Min("position"))["oldest"] or 0
    first, last = saved.stamps
    beyond = {MissingPages.LATER.value: last - session.newest_stamp, MissingPages.EARLIER.value: oldest - first}
    if saved.missing_pages and beyond[saved.missing_pages] > 0:
        return saved.missing_pages
    is_filled = session.missing_pages not in ("", saved.missing_pages) and beyond[session.missing_pages] >= 0
    return "" if is_filled else session.missing_pages


def _sharing_an_id() -> QuerySet[Event, Any]:
    """Of the sessions with events between two stamps, those that have one of the ids."""
    between = Event.objects.filter(session=OuterRef("pk"), position__range=(slot("first"), slot("last")))
    of_active = Event.objects.filter(session__in=Session.objects.filter(Exists(between)).values("pk"))
    # The cast has SQLite read each session's ids once, instead of looking for each of the file's in each session.
    sharing = of_active.alias(own_id=Cast("event_id", TextField())).filter(own_id__in=slots("ids"))
    return sharing.values_list("session_id").distinct()


_SHARING_AN_ID = Prepared(_sharing_an_id)


def _overlaps(saved: Saved) -> dict[str, _Overlap]:
    """The sessions that hold one of the file's events."""
    # An event that names a thread may be in two logs, so it would not say which of them the file holds.
    shared = {(event.log, event.id) for event in saved.events if event.data.get("session_thread_id")}
    own = [event for event in saved.events if event.stamp and (event.log, event.id) not in shared]
    stamps = [event.stamp or 0 for event in own] or [0]
    candidates = _SHARING_AN_ID.rows(ids={event.id for event in own}, first=min(stamps), last=max(stamps))
    found: dict[str, _Overlap] = {}
    for start in range(0, len(own), _IDS_PER_QUERY):
        logs = {(event.id, event.stamp): event.log for event in own[start : start + _IDS_PER_QUERY]}
        ids = {session_id: {event_id for event_id, _ in logs} for (session_id,) in candidates}
        # The thread, and not the log: a subagent's call may be stored only as its copy on the primary.
        for session_id, thread, event_id, stamp in rows_of_events(ids, _OVERLAP_COLUMNS):
            if (event_id, stamp) in logs:
                found.setdefault(session_id, _Overlap(thread, events.PRIMARY if thread else logs[event_id, stamp]))
    return {session_id: each for session_id, each in found.items() if not retention.is_incomplete(session_id)}
