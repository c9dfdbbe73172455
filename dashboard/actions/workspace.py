"""The two ways in which an admin ends a mismatch between the API key's workspace and the database's."""

from collections.abc import Iterator
from contextlib import contextmanager

from dashboard.actions import rules
from dashboard.actions.errors import Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import Follower, ReviewCause, Workspace
from dashboard.store.sync import workspace
from dashboard.trace.fields import Json
from dashboard.trace.workspace import MISMATCHES, KeyCheck, Mismatch


def adopt(actor: Actor, key_id: str) -> None:
    """Follows the key's workspace from now on. `key_id` is the one that the actor was shown."""
    require(actor, Permission.CHANGE_WORKSPACE)
    with _resolving(key_id) as mismatch:
        Workspace.objects.update(upstream_id=key_id)
        sessions = workspace.mark_all_deleted()
        suspended = rules.suspend_allow_rules(ReviewCause.WORKSPACE)
        details: Json = {"workspace": key_id, "previous": mismatch.stored_id, "suspended_rules": suspended}
        audit.record(actor, "workspace.adopted", sessions=sessions, **details)


def confirm_deletion(actor: Actor, key_id: str) -> None:
    """The workspace is the same and all its sessions were deleted, so the rules stay in force."""
    require(actor, Permission.CHANGE_WORKSPACE)
    with _resolving(key_id) as mismatch:
        if not mismatch.may_be_deletion:
            raise Conflict(mismatch.problem)
        audit.record(actor, "workspace.deletion_confirmed", sessions=workspace.mark_all_deleted())


@contextmanager
def _resolving(key_id: str) -> Iterator[Mismatch]:
    with writing():
        Workspace.objects.select_for_update().first()  # Followers record their checks under this lock.
        mismatch = workspace.mismatch()
        if mismatch is None or mismatch.key_id != key_id:
            raise Conflict("The key or the workspace has changed since you opened this page. Nothing was changed.")
        yield mismatch
        Follower.objects.filter(key_check__in=MISMATCHES).update(key_check=KeyCheck.PENDING)
        announce(bus.SYNC, bus.SESSIONS)
