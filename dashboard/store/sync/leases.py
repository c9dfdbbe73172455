"""Gives each session that needs work to exactly one follower.

A lease is the follower's id on the session's row. It holds while that follower keeps renewing its own row,
and every write of a follower checks it in the same transaction. Only a follower whose API key is known to be for the
database's workspace holds leases, so no other can store, decide or send anything.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import ParamSpec

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store.approvals import deliveries
from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import Backlog, Follower, RequestState, Session, Workspace
from dashboard.store.models.sessions import LAST_ACTIVITY, RECENT
from dashboard.store.sync import workspace
from dashboard.trace.status import Status
from dashboard.trace.workspace import KeyCheck, KeyWorkspace

P = ParamSpec("P")

LEASE_SECONDS = 8
_MAX_HANDOVERS = 5
_MAX_HISTORY_CLAIMS = 20

_LIVE = Prepared(
    lambda: Session.objects.filter(_is_live()).order_by(LAST_ACTIVITY.desc()).values_list("pk", "follower")
)
_WATCHED_UNREAD = Prepared(lambda: _unread().filter(watched_until__gt=slot("now")).values_list("pk"))
_NEXT_UNREAD = Prepared(lambda: _unread().order_by("-backlog", "-active_at").values_list("pk")[:_MAX_HISTORY_CLAIMS])


@dataclass(frozen=True)
class LeaseState:
    discovers: bool
    """This follower is the one that polls and sweeps."""
    followers: int
    """How many share the sessions."""
    key_check: KeyCheck
    workspace_id: str


def renew(
    follower: str, seen: KeyWorkspace | None = None, *, open_streams: int = 0, new_reads: int = 0, new_failures: int = 0
) -> LeaseState:
    """Extends this follower's leases, adds its figures to the workspace's, and frees the leases of dead followers."""
    with writing():
        alive_until = timezone.now() + timedelta(seconds=LEASE_SECONDS)
        Follower.objects.update_or_create(
            pk=follower, defaults={"alive_until": alive_until, "open_streams": open_streams}
        )
    with writing():
        row, _ = Workspace.objects.select_for_update().get_or_create(pk=1)
        remove_followers(list(Follower.objects.filter(alive_until__lt=timezone.now()).values_list("pk", flat=True)))
        key_check = _record_key_check(follower, seen)
        alive = dict(Follower.objects.values_list("pk", "key_check"))
        passed = [key for key, check in alive.items() if check == KeyCheck.PASSED]
        # One whose key has not passed cannot poll. It stays the discoverer, to say why, only until another can.
        if row.discoverer not in (passed if follower in passed else alive):
            row.discoverer = follower
            # Until the next sweep ends, we do not know what happened while there was no discoverer.
            Workspace.objects.update(discoverer=follower, swept_at=None, overdue_at=None, problem="")
            announce(bus.SYNC)
        Workspace.objects.update(reads=F("reads") + new_reads, delivery_failures=F("delivery_failures") + new_failures)
        row.refresh_from_db(fields=["upstream_id"])
    return LeaseState(row.discoverer == follower, max(1, len(passed)), key_check, row.upstream_id)


def _record_key_check(follower: str, seen: KeyWorkspace | None) -> KeyCheck:
    check = workspace.check_and_bind(seen)
    fields = {"key_check": check, "key_workspace_id": seen.id if seen else ""}
    if Follower.objects.filter(pk=follower).exclude(**fields).update(**fields):
        if check is not KeyCheck.PASSED:
            _free_leases([follower])
            Workspace.objects.filter(discoverer=follower).update(swept_at=None, overdue_at=None)
        announce(bus.SYNC, bus.WORK)
    return check


def as_discoverer(follower: str, write: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
    """Runs the write only if this follower is still the discoverer: after a pause, its data may be outdated."""
    with writing():
        passed = Follower.objects.filter(pk=follower, key_check=KeyCheck.PASSED)
        if Workspace.objects.select_for_update().filter(discoverer=follower).first() and passed.exists():
            write(*args, **kwargs)


def remove_followers(followers: Collection[str]) -> None:
    """Frees the leases of followers that have stopped or died."""
    if not followers:
        return
    with writing():
        Workspace.objects.select_for_update().first()  # Locks out other followers that do the same.
        Follower.objects.filter(pk__in=followers).delete()
        _free_leases(followers)
        announce(bus.SYNC, bus.WORK)


def _free_leases(followers: Collection[str]) -> None:
    orphans = _lock(Session.objects.filter(follower__in=followers))
    unfinished = orphans.exclude(status=Status.TERMINATED).filter(Session.is_live(timezone.now()))
    unfinished.update(backlog=Backlog.OPEN_LOG)
    unfinished.filter(behind_since=None).update(behind_since=timezone.now())
    deliveries.abandon_in_flight(orphans)
    orphans.update(follower="")


def remove_all_followers() -> None:
    """For a follower that knows that it is alone, and need not wait for a killed one's leases to run out."""
    remove_followers(list(Follower.objects.values_list("pk", flat=True)))


def claim(follower: str, history_slots: int, followers: int) -> None:
    """Takes a fair share of the live sessions, newest first, the watched ones, and the most pressing of the rest."""
    now = timezone.now()
    may_claim = Follower.objects.filter(pk=follower, alive_until__gt=now, key_check=KeyCheck.PASSED)
    if not may_claim.exists():
        return
    times = {"now": now, "recently": now - RECENT}
    live = _LIVE.rows(**times)
    ours = [pk for pk, holder in live if holder == follower]
    room = math.ceil(len(live) / followers) - len(ours)
    if room < -1 - len(ours) // 5:  # Another follower has joined. Moving a session costs reads, hence the slack.
        release(follower, ours[-min(-room, _MAX_HANDOVERS) :])
    wanted = [pk for pk, holder in live if not holder][: max(0, room)]
    wanted += [pk for (pk,) in _WATCHED_UNREAD.rows(**times)]
    if history_slots > 0:
        wanted += [pk for (pk,) in _NEXT_UNREAD.rows(**times)[:history_slots]]
    if wanted:
        with writing():
            # A follower that was removed while paused must renew first, or nobody would ever free these.
            if may_claim.select_for_update().first():
                _lock(Session.objects.filter(pk__in=wanted)).filter(follower="").update(follower=follower)


def _is_live() -> Q:
    return Session.is_live(slot("now"), slot("recently"))


def _unread() -> QuerySet[Session]:
    """The history that nobody is reading."""
    is_due = Q(retry_at=None) | Q(retry_at__lt=slot("now"))
    return Session.objects.filter(is_due, backlog__gt=Backlog.NOTHING).exclude(follower__gt="").exclude(_is_live())


def release(follower: str, session_ids: Collection[str]) -> None:
    """Keeps a session whose decision is on its way, since its next holder could send that again."""
    if session_ids:
        with writing():
            ours = _lock(Session.objects.filter(pk__in=session_ids)).filter(follower=follower)
            free = ours.exclude(requests__state=RequestState.SENDING)
            deliveries.abandon_in_flight(free)
            free.update(follower="")
            announce(bus.WORK)


def _lock(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Locks the rows in the order that every other writer uses."""
    list(sessions.select_for_update().order_by("pk").values_list("pk"))
    return sessions
