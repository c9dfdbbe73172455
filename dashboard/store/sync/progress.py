"""How far each log has been read. Only a list that was read to its end counts as progress."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store.approvals import requests
from dashboard.store.database.revisions import LeaseLost, revising, revising_one
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import Backlog, Session
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import to_stamp
from dashboard.trace.status import Status

CATCH_UP_TIME = timedelta(seconds=5)
"""A session may be behind for this long before pages say so."""


@dataclass(frozen=True)
class ReadStart:
    """A session's fingerprint and read position when a read of its primary log began."""

    fingerprint: str
    read_stamp: int


def read_start(session_id: str) -> ReadStart:
    return ReadStart(*Session.objects.values_list("fingerprint", "read_stamp").get(pk=session_id))


def primary_read(session_id: str, began: ReadStart, newest_stamp: int, follower: str | None = None) -> None:
    with revising_one(session_id, follower) as revision:
        session = revision.session
        if session.behind_since:
            announce(bus.SYNC)
        # One stamp from the future must not hide everything before it.
        session.read_stamp = max(session.read_stamp, min(newest_stamp, to_stamp(timezone.now())))
        session.behind_since, session.problem, session.retry_at = None, "", None
        if session.fingerprint == began.fingerprint:
            session.backlog = min(session.backlog, Backlog.THREADS)
        requests.confirm_held(revision, PRIMARY)


def mark_behind(session_ids: Collection[str], follower: str) -> None:
    if session_ids:
        with revising(session_ids, follower) as revisions:
            for session in (revision.session for revision in revisions.values()):
                if session.status != Status.TERMINATED:
                    session.mark_behind(timezone.now() - CATCH_UP_TIME)
            announce(bus.SYNC)


def mark_all_overdue() -> None:
    """What the first sweep finds unread may have waited since long before the start, so pages say so at once."""
    late = timezone.now() - CATCH_UP_TIME
    with writing():
        recent = Session.objects.filter(behind_since__gt=late).select_for_update().order_by("pk")
        Session.objects.filter(pk__in=recent.values("pk")).update(behind_since=late)


def child_read(session_id: str, thread_id: str, status_stamp: int, follower: str | None = None) -> None:
    """`status_stamp` is the thread's when the read began; a later status means that there is more to read."""
    with revising_one(session_id, follower) as revision:
        revision.threads[thread_id].read_stamp = status_stamp
        requests.confirm_held(revision, thread_id)


def threads_read(session_id: str, follower: str) -> None:
    with writing():
        session = Session.objects.filter(pk=session_id, follower=follower, backlog=Backlog.THREADS)
        session.update(backlog=Backlog.NOTHING, problem="", retry_at=None)


def read_failed(session_id: str, problem: str, follower: str, retry_in: float = 0) -> None:
    now = timezone.now()
    with suppress(LeaseLost), revising_one(session_id, follower) as revision:
        session = revision.session
        session.problem, session.retry_at = problem, now + timedelta(seconds=retry_in)
        only_threads_left = retry_in and session.backlog <= Backlog.THREADS
        if session.status != Status.TERMINATED and not only_threads_left:
            session.mark_behind(now)
        announce(bus.SYNC)
