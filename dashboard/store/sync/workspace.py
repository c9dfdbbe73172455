"""Ties the database to one workspace of the API."""

from collections.abc import Collection

from django.db.models import F, QuerySet
from django.utils import timezone

from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.ingest import snapshots
from dashboard.store.models import Backlog, Follower, PrunedSession, Session, Workspace
from dashboard.trace.status import State, Status
from dashboard.trace.workspace import MISMATCHES, KeyCheck, KeyWorkspace, Mismatch, StoredWorkspace, check_key

_MISMATCHED = Prepared(
    lambda: Follower.objects.filter(alive_until__gt=slot("now"), key_check__in=MISMATCHES).order_by("pk")
)


def stored() -> StoredWorkspace:
    return StoredWorkspace(Workspace.get().upstream_id, _expected_upstream().exists())


def has_several_sessions() -> bool:
    return _expected_upstream()[1:].exists()


def is_any_stored(session_ids: Collection[str]) -> bool:
    """An imported session does not count, nor does a deleted one: either may be another workspace's."""
    followed = _expected_upstream().filter(pk__in=session_ids)
    return followed.exists() or PrunedSession.objects.filter(pk__in=session_ids).exclude(fingerprint="").exists()


def mismatch() -> Mismatch | None:
    """What a running follower found wrong with its key. While there is one, nothing may be changed or decided."""
    for follower in _MISMATCHED.models(now=timezone.now()):
        return Mismatch(KeyCheck(follower.key_check), Workspace.get().upstream_id, follower.key_workspace_id)
    return None


def mismatch_with(before: StoredWorkspace, seen: KeyWorkspace) -> Mismatch | None:
    check = check_key(before, seen)
    return Mismatch(check, before.id, seen.id) if check in MISMATCHES else None


def check_and_bind(seen: KeyWorkspace | None) -> KeyCheck:
    """Stores the workspace's id when a key first passes. The caller holds the lock on the `Workspace` row."""
    if seen is None:
        return KeyCheck.PENDING
    check = check_key(before := stored(), seen)
    if check is KeyCheck.PASSED and seen.id and not before.id:
        Workspace.objects.update(upstream_id=seen.id)
    return check


def mark_all_deleted() -> int:
    """Closes the sessions' waiting calls too. Returns how many sessions there were."""
    # Most sessions have ended and hold no waiting call, so one query does for all of those.
    ended = _expected_upstream().filter(reported_status=Status.TERMINATED, waiting=0)
    count = ended.update(
        deleted_at=timezone.now(),
        state=State.DELETED,
        backlog=Backlog.NOTHING,
        behind_since=None,
        problem="",
        change=F("change") + 1,
    )
    others = list(_expected_upstream().values_list("pk", flat=True))
    snapshots.record_deletion(*others)
    # Otherwise the previous workspace's pruned sessions would still let its key pass the check.
    PrunedSession.objects.exclude(pk__in=Session.objects.values("pk")).delete()
    return count + len(others)


def _expected_upstream() -> QuerySet[Session]:
    return Session.objects.filter(imported=False, deleted_at=None)
