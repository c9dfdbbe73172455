"""How far the work behind ingest has got. An index holds only the sessions that have some left."""

from typing import NamedTuple

from django.db import connection
from django.db.models import Count, Q, QuerySet

from dashboard.store.database.changes import Changes
from dashboard.store.database.transactions import writing
from dashboard.store.models import PrunedSession, Session
from dashboard.store.models.sessions import HAS_UNDERIVED_CHANGES, REBUILD


class Behind(NamedTuple):
    sessions: int
    rebuilding: int


def behind() -> Behind:
    rebuilding = Count("derived_change", filter=Q(derived_change=REBUILD))
    return Behind(**_underived().aggregate(sessions=Count("*"), rebuilding=rebuilding))


def changed_sessions() -> Changes:
    rows = _underived().filter(derived_change__gt=REBUILD).values_list("pk", "derived_change", "change")
    return {session_id: (was, now) for session_id, was, now in rows}


def sessions_to_rebuild(limit: int) -> list[str]:
    """The most recently active first."""
    waiting = _underived().filter(derived_change=REBUILD).order_by("-active_at")
    return list(waiting.values_list("pk", flat=True)[:limit])


def ask_for_rebuild() -> int:
    """Returns how many sessions there are."""
    with writing():
        _lock(Session.objects.all())
        return Session.objects.update(derived_change=REBUILD)


def mark_done(changes: Changes) -> None:
    """Leaves out a session whose numbers were set back meanwhile, by a rebuild or an import that was undone."""
    with writing(), connection.cursor() as cursor:
        _lock(Session.objects.filter(pk__in=changes))
        cursor.executemany(
            f"UPDATE {Session._meta.db_table} SET derived_change = %s"
            " WHERE id = %s AND derived_change = %s AND change >= %s",
            [(now, session_id, was, now) for session_id, (was, now) in changes.items()],
        )


def _underived() -> QuerySet[Session]:
    """A session that is being imported or removed waits until it is whole."""
    return Session.objects.filter(HAS_UNDERIVED_CHANGES).exclude(pk__in=PrunedSession.objects.values("pk"))


def _lock(sessions: QuerySet[Session]) -> None:
    """In the order in which ingest takes them, so that neither waits for the other for ever."""
    list(sessions.select_for_update().order_by("pk").values_list("pk"))
