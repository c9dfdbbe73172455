"""Removes old sessions whole, a small transaction at a time.

A session that has both its own row and a `PrunedSession` row is *partial*: it is being removed, or imported from a
file. Nothing follows or shows it, and whatever a crash leaves of it is removed here.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store import search
from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import Backlog, Event, Follower, PrunedSession, Session, SessionNote, ToolRequest
from dashboard.trace.fields import storable
from dashboard.trace.requests import Closure
from dashboard.trace.status import AT_WORK, BUSY, Status
from dashboard.trace.workspace import KeyCheck

BATCH = 500
_PRUNED = Prepared(lambda: PrunedSession.objects.filter(pk=slot("id")).values_list("pk"))


def prune_some() -> bool:
    """Removes up to `BATCH` events, and their session with the last of them. Returns whether more is left."""
    prune_batch()
    return _abandoned().exists() or _expired().exists()


def prune_batch() -> tuple[int, int] | None:
    """Returns how many sessions and events went, or None if nothing is due."""
    for due in (_abandoned(), _expired()):
        if (session_id := due.values_list("pk", flat=True).first()) is None:
            continue
        with writing():
            # Check again under the lock, since the session may have become active.
            session = due.filter(pk=session_id).select_for_update().defer("raw").first()
            if session is None:
                return 0, 0
            _mark_partial(session)
            removed = remove_events(Event.objects.filter(session=session))
            if removed == BATCH:
                return 0, removed
            # Keep no record of an imported session, nor of a deleted one, which must be fetched if it reappears.
            if not session.fingerprint or session.deleted_at:
                PrunedSession.objects.filter(pk=session_id).delete()
            SessionNote.objects.filter(session_id=session_id).delete()
            session.delete()
            announce(bus.SESSIONS, bus.session_topic(session_id))
            return 1, removed
    return None


def remove_events(events: QuerySet[Event]) -> int:
    """Removes up to `BATCH` of them, and returns how many."""
    with writing():
        pks = list(events.values_list("pk", flat=True)[:BATCH])
        search.forget(pks)
        Event.objects.filter(pk__in=pks).only("pk").delete()
    return len(pks)


def discard(session_id: str) -> None:
    """Removes what is left of a partial session. One that retention removed is still not fetched again."""
    while remove_events(Event.objects.filter(session_id=session_id, session__imported=True)):
        pass
    with writing():
        Session.objects.filter(pk=session_id, imported=True).delete()
        PrunedSession.objects.filter(pk=session_id, fingerprint="").delete()
    announce(bus.SESSIONS)


def is_incomplete(session_id: str) -> bool:
    """Whether the session is partial or has been removed."""
    return bool(_PRUNED.rows(id=storable(session_id)))


def unchanged_since_removal(fingerprints: Mapping[str, str], ended: Collection[str]) -> set[str]:
    """Those of the listed sessions that were removed, and cannot have asked for anything since."""
    pruned = PrunedSession.objects.filter(pk__in=fingerprints).values_list("pk", "fingerprint")
    brought_back = Session.objects.filter(pk__in=fingerprints, imported=True).exclude(fingerprint="")
    removed = pruned.union(brought_back.values_list("pk", "fingerprint"))
    return {key for key, fingerprint in removed if key in ended or fingerprint == fingerprints[key]}


def clear_for_refetch(session_ids: Collection[str]) -> None:
    """Drops what retention or a file left under these ids, so that the API's own record is fetched whole."""
    with writing():
        imported = Session.objects.filter(pk__in=session_ids, imported=True).select_for_update().order_by("pk")
        for session_id in imported.values_list("pk", flat=True):
            discard(session_id)
        PrunedSession.objects.filter(pk__in=session_ids).delete()


def _abandoned() -> QuerySet[Session]:
    """Partial sessions that nobody is working on. A running import keeps moving `retry_at` forward."""
    partial = Session.objects.filter(imported=True, pk__in=PrunedSession.objects.values("pk"))
    return partial.filter(Q(retry_at=None) | Q(retry_at__lt=timezone.now()))


def _expired() -> QuerySet[Session]:
    now = timezone.now()
    unverified_keys = Follower.objects.filter(alive_until__gt=now).exclude(key_check=KeyCheck.PASSED)
    if not settings.THREADBOARD_RETENTION_DAYS or unverified_keys.exists():
        return Session.objects.none()
    cutoff = _days_before(now, settings.THREADBOARD_RETENTION_DAYS)
    at_work = Q(state__in=AT_WORK) | Q(status__in=BUSY) | (Q(open_runs__gt=0) & ~Q(status=Status.TERMINATED))
    # A deletion can prove false, so the calls that it closed, and their unsent decisions, are kept for a whole period.
    closed_by_deletion = Exists(ToolRequest.objects.filter(session=OuterRef("pk"), closure=Closure.DELETED))
    return (
        Session.objects.filter(active_at__lt=cutoff, follower="", behind_since=None, backlog=Backlog.NOTHING)
        .exclude(at_work & Q(imported=False))
        .exclude(Q(woke_at__gte=cutoff) | Q(watched_until__gt=now))
        .exclude(Exists(ToolRequest.objects.open().filter(session=OuterRef("pk"))))
        .exclude(closed_by_deletion, deleted_at__gte=cutoff)
        .order_by("active_at")
    )


def _days_before(now: datetime, days: int) -> datetime:
    return now - timedelta(days=min(days, 36_500))  # Capped, since a date has a minimum.


def _mark_partial(session: Session) -> None:
    last_seen = {"active_at": session.active_at, "fingerprint": session.fingerprint}
    PrunedSession.objects.get_or_create(pk=session.pk, defaults=last_seen)
    # No follower takes an imported session, and nothing can be sent to one.
    Session.objects.filter(pk=session.pk).update(imported=True, retry_at=None)
