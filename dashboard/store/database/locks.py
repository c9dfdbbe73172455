"""Locks many sessions for work that can wait."""

from collections.abc import Callable, Collection

from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.database.transactions import writing
from dashboard.store.models import Session

_FREE = Prepared(
    lambda: Session.objects.filter(pk__in=slots("ids")).select_for_update(skip_locked=True).values_list("pk")
)
_ONE = Prepared(lambda: Session.objects.filter(pk=slot("id")).select_for_update().values_list("pk"))


def write_when_free(session_ids: Collection[str], write: Callable[[set[str]], None]) -> None:
    """Calls `write` with some of the sessions locked, in a transaction each time, until all that exist had their turn.

    It never waits for one session while it holds another, since a decision in that other would have to wait too.
    """
    left = set(session_ids)
    while left:
        with writing():
            first = min(left)
            if locked := {pk for (pk,) in _FREE.rows(ids=left) or _ONE.rows(id=first)}:
                write(locked)
        left -= locked or {first}
