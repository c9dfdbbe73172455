"""Derives a session's state, counts and requests again from its events. It can be repeated, or stopped at any point."""

from collections.abc import Iterator

from django.db.models import Q
from django.utils import timezone
from msgspec.structs import replace

from dashboard.store.approvals import requests
from dashboard.store.database.revisions import Revision, revising
from dashboard.store.ingest import storing, workflows
from dashboard.store.models import Event
from dashboard.store.models.sessions import EVENTS_AT_ONCE
from dashboard.trace.events import OUTCOME_DEFINED, QUEUED, Category
from dashboard.trace.fields import cents, mapping
from dashboard.trace.requests import may_wait
from dashboard.trace.status import Status

_REQUESTS_PER_WRITE = 50
# Titles, budgets and deletions are left as they are: the API's lists may have said something newer than the log.
_SETS_STATE = (
    Q(category__in=(Category.STATUS, Category.ERROR, Category.DELEGATION))
    | Q(type__in=("user.message", OUTCOME_DEFINED, "session.usage"))
) & ~Q(type="session.deleted")


def rebuild(session_id: str) -> Iterator[None]:
    """Yields between the transactions of a session with many requests."""
    calls = Event.objects.filter(session_id=session_id, category=Category.CALL, is_copy=False).order_by("position")
    rows = calls.only("call_id", "log", "raw").iterator(EVENTS_AT_ONCE)
    call_ids = [row.call_id for row in rows if may_wait(row.parsed)]
    with revising([session_id]) as revisions:  # Empty if retention has removed it.
        for revision in revisions.values():
            _replay(revision)
            _count(revision)
    for start in range(0, len(call_ids), _REQUESTS_PER_WRITE):
        if start:
            yield
        with revising([session_id]) as revisions:
            for revision in revisions.values():
                if not revision.session.needs_rebuild:  # Its next read does this, and may correct the audit.
                    requests.rederive(revision, call_ids[start : start + _REQUESTS_PER_WRITE])


def _replay(revision: Revision) -> None:
    session, now = revision.session, timezone.now()
    heard = [(row, row.status_heard_at) for row in (session, *revision.threads.values())]
    session.first_message = ""
    if not session.imported:  # A file may give these without the events.
        session.cost_cents = cents(mapping(session.data.get("usage")).get("list_cost")) or 0
        for row, _ in heard:
            row.stop_reason, row.stop_stamp = "", 0
    in_order = session.events.filter(_SETS_STATE).order_by("position", "pk")
    for stored in in_order.only("session", "log", "position", "raw").iterator(EVENTS_AT_ONCE):
        event = stored.parsed if stored.position == QUEUED else replace(stored.parsed, stamp=stored.position)
        storing.apply(revision, event, now)
    for row, heard_at in heard:
        row.status_heard_at = heard_at
    if session.deleted_at:
        session.reported_status = Status.TERMINATED
    revision.mark_state_stale()


def _count(revision: Revision) -> None:
    session = revision.session
    session.event_count = session.events.filter(is_copy=False).count()
    revision.mark_errors_stale()
    workflows.count_open_runs(revision)
