"""Gives each session that needs work to exactly one follower.

A lease is the follower's id on the session's row. It holds while that follower keeps renewing its own row,
and every write of a follower checks it in the same transaction.
"""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard import bus
from dashboard.store import deliveries
from dashboard.store.models import Backlog, Follower, Session, Workspace
from dashboard.store.transactions import announce, writing
from dashboard.trace.status import Status

LEASE_SECONDS = 10


def renew(follower: str) -> bool:
    """Extends this follower's leases and frees those of dead followers. Returns whether it is the discoverer."""
    now = timezone.now()
    with writing():
        workspace, _ = Workspace.objects.select_for_update().get_or_create(pk=1)
        Follower(follower, alive_until=now + timedelta(seconds=LEASE_SECONDS)).save()
        dead = list(Follower.objects.filter(alive_until__lt=now).values_list("pk", flat=True))
        if workspace.discoverer in ("", *dead):
            workspace.discoverer = follower
            # What happened while nobody looked is unknown until the next sweep ends.
            Workspace.objects.update(discoverer=follower, swept_at=None, overdue_at=None, problem="")
            announce(bus.SYNC)
    dismiss(dead)
    return workspace.discoverer == follower


def dismiss(followers: Collection[str]) -> None:
    """Frees the leases of followers that have stopped or died."""
    if not followers:
        return
    with writing():
        Workspace.objects.filter(discoverer__in=followers).update(discoverer="")
        orphans = _lock(Session.objects.filter(follower__in=followers))
        unfinished = orphans.exclude(status=Status.TERMINATED).filter(Session.is_live(timezone.now()))
        unfinished.update(backlog=Backlog.OPEN_LOG)
        unfinished.filter(behind_since=None).update(behind_since=timezone.now())
        deliveries.abandon_in_flight(orphans)
        orphans.update(follower="")
        Follower.objects.filter(pk__in=followers).delete()
        announce(bus.SYNC, bus.WORK)


def dismiss_all() -> None:
    """For a follower that knows that it is alone, and need not wait for a killed one's leases to run out."""
    dismiss(list(Follower.objects.values_list("pk", flat=True)))


def claim(follower: str, history_slots: int) -> None:
    """Takes the free live sessions, those that someone has open, and the most pressing of the rest."""
    now = timezone.now()
    unread = Session.objects.filter(backlog__gt=Backlog.NOTHING).filter(Q(retry_at=None) | Q(retry_at__lt=now))
    candidates = [
        Session.objects.filter(Session.is_live(now)),
        unread.filter(watched_until__gt=now),
    ]
    wanted = {pk for found in candidates for pk, holder in found.values_list("pk", "follower") if not holder}
    if history_slots > 0:
        history = unread.exclude(follower__gt="").order_by("-backlog", "-active_at")
        wanted.update(history.values_list("pk", flat=True)[:history_slots])
    if wanted:
        with writing():
            _lock(Session.objects.filter(pk__in=wanted)).filter(follower="").update(follower=follower)


def release(follower: str, session_ids: Collection[str]) -> None:
    if session_ids:
        with writing():
            _lock(Session.objects.filter(pk__in=session_ids)).filter(follower=follower).update(follower="")


def _lock(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Locks the rows in the order that every other writer uses."""
    list(sessions.select_for_update().order_by("pk").values_list("pk"))
    return sessions
