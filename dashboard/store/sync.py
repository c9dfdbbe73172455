"""Whether an empty inbox can be trusted, and if not, why."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from dashboard import bus
from dashboard.store.models import Backlog, Follower, Session, Workspace
from dashboard.store.progress import CATCH_UP_TIME
from dashboard.store.transactions import announce, writing

WATCH_SECONDS = 30


@dataclass(frozen=True)
class SyncStatus:
    problem: str
    """Why we cannot know what waits now. Empty when the follower is alive and the API answers."""
    synced_at: datetime | None
    swept_at: datetime | None
    unchecked: int
    """Sessions that may hold a request that we have not read yet."""
    failing: tuple[Session, ...]
    """Up to three of those whose last read failed, each with its `problem`."""
    history_left: int
    sessions: int

    @property
    def is_trusted(self) -> bool:
        return not self.problem and self.swept_at is not None and not self.unchecked


def sync_status() -> SyncStatus:
    now = timezone.now()
    workspace = Workspace.get()
    # A range, because SQLite uses no index for IS NOT NULL.
    behind = Session.objects.filter(behind_since__lte=now + timedelta(days=1))
    unchecked = behind.filter(Q(behind_since__lt=now - CATCH_UP_TIME) | ~Q(problem="")).count()
    history_left = Session.objects.filter(backlog__gt=Backlog.NOTHING).exclude(Session.is_live(now)).count()
    return SyncStatus(
        problem=_problem(workspace, now),
        synced_at=workspace.synced_at,
        swept_at=workspace.swept_at,
        unchecked=unchecked,
        failing=tuple(behind.exclude(problem="").defer("raw")[:3]) if unchecked else (),
        history_left=history_left,
        sessions=Session.objects.count(),
    )


def _problem(workspace: Workspace, now: datetime) -> str:
    if not Follower.objects.filter(alive_until__gt=now).exists():
        if not (settings.ANTHROPIC_API_KEY or settings.ANTHROPIC_AUTH_TOKEN):
            return "No API key is set, so this is stored history only. Set ANTHROPIC_API_KEY to follow sessions."
        return "No follower is running, so new requests do not arrive and decisions are not sent."
    if workspace.problem:
        return workspace.problem
    if workspace.overdue_at and workspace.overdue_at < now:
        return "The API has not answered in time."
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
