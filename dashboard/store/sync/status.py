"""Whether an empty inbox can be trusted, and if not, why."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store.database.prepared import Prepared, counting, slot
from dashboard.store.database.transactions import announce, writing
from dashboard.store.database.write_check import write_problem
from dashboard.store.models import Backlog, Follower, Session, Workspace
from dashboard.store.models.sessions import RECENT
from dashboard.store.sync.progress import CATCH_UP_TIME
from dashboard.store.sync.workspace import mismatch as workspace_mismatch
from dashboard.trace.fields import from_stamp

WATCH_SECONDS = 30
MAX_UNMENTIONED_LAG_SECONDS = 30
SWEEP_GRACE_SECONDS = 60

_IS_BEHIND = Q(behind_since__gt=from_stamp(0))  # SQLite uses no index for IS NOT NULL.
_UNCHECKED = counting(lambda: Session.objects.filter(_IS_BEHIND, Q(behind_since__lt=slot("late")) | ~Q(problem="")))
_FAILING = Prepared(lambda: Session.objects.filter(_IS_BEHIND).exclude(problem="").defer("raw")[:3])
_HISTORY_LEFT = counting(
    lambda: Session.objects.filter(backlog__gt=Backlog.NOTHING).exclude(Session.is_live(slot("now"), slot("recently")))
)
_SESSIONS = counting(Session.objects.all)
_ALIVE = counting(lambda: Follower.objects.filter(alive_until__gt=slot("now")))


@dataclass(frozen=True)
class SyncStatus:
    problem: str
    """Why we cannot know what waits now. Empty when the database, the follower and the API all work."""
    is_workspace_mismatch: bool
    synced_at: datetime | None
    swept_at: datetime | None
    sweep_lag_seconds: int
    unchecked: int
    """Sessions that may hold a request that we have not read yet."""
    failing: tuple[Session, ...]
    """Up to three of those whose last read failed, each with its `problem`."""
    history_left: int
    sessions: int

    @property
    def is_trusted(self) -> bool:
        return not self.problem and self.swept_at is not None and not self.unchecked

    @property
    def checked_at(self) -> datetime | None:
        """When every session had last been checked. A poll alone can miss an old session that woke."""
        return min(self.synced_at, self.swept_at) if self.synced_at and self.swept_at else None

    @property
    def lag_warning(self) -> str:
        """How long a call can stay unseen, in a workspace so large that it matters."""
        if self.problem or self.sweep_lag_seconds <= MAX_UNMENTIONED_LAG_SECONDS:
            return ""
        condition = " if its webhook is lost" if settings.ANTHROPIC_WEBHOOK_SIGNING_KEY else ""
        return f"A call in an old session can take {math.ceil(self.sweep_lag_seconds / 60)} min to show{condition}"


def sync_status() -> SyncStatus:
    now = timezone.now()
    workspace = Workspace.get()
    [(unchecked,)] = _UNCHECKED.rows(late=now - CATCH_UP_TIME)
    [(history_left,)] = _HISTORY_LEFT.rows(now=now, recently=now - RECENT)
    mismatch = workspace_mismatch()
    return SyncStatus(
        # The database goes first, since it also stops the follower from renewing its lease.
        problem=write_problem() or (mismatch.problem if mismatch else _follower_problem(workspace, now)),
        is_workspace_mismatch=mismatch is not None,
        synced_at=workspace.synced_at,
        swept_at=workspace.swept_at,
        sweep_lag_seconds=workspace.sweep_lag_seconds,
        unchecked=unchecked,
        failing=tuple(_FAILING.models()) if unchecked else (),
        history_left=history_left,
        sessions=_SESSIONS.rows()[0][0],
    )


def _follower_problem(workspace: Workspace, now: datetime) -> str:
    if _ALIVE.rows(now=now) == [(0,)]:
        if not (settings.ANTHROPIC_API_KEY or settings.ANTHROPIC_AUTH_TOKEN):
            return "No API key is set, so this is stored history only. Set ANTHROPIC_API_KEY to follow sessions."
        return "No follower is running, so new requests do not arrive and decisions are not sent."
    if workspace.problem:
        return workspace.problem
    if workspace.overdue_at and workspace.overdue_at < now:
        return "The API has not answered in time."
    late_after = timedelta(seconds=2 * workspace.sweep_lag_seconds + SWEEP_GRACE_SECONDS)
    if workspace.swept_at and workspace.swept_at + late_after < now:
        return "The API has not listed all sessions in time, so a call in an old one may be missing."
    return ""


def mark_watched(session_id: str) -> None:
    """Moves a session's logs to the front of the follower's work. Repeat it within `WATCH_SECONDS`."""
    with writing():
        Session.objects.filter(pk=session_id).update(watched_until=timezone.now() + timedelta(seconds=WATCH_SECONDS))
        announce(bus.WORK)


def report(follower: str, **fields: object) -> None:
    """Updates the `Workspace` row, if this follower still is the one that polls."""
    with writing():
        Workspace.objects.filter(discoverer=follower).update(**fields)
        announce(bus.SYNC)


def remember_dialect(dialect: str) -> None:
    with writing():
        Workspace.objects.update_or_create(pk=1, defaults={"dialect": dialect})
