"""A session with the change numbers of its parts, so that a live page reads only the parts that have changed."""

from typing import NamedTuple

from django.db.models import BigIntegerField, OuterRef, Subquery
from django.db.models.functions import Coalesce

from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.models import Session, SessionNote, Thread, ToolRequest

NEVER = -1


class LastChanges(NamedTuple):
    """Each is `NEVER` if the session has none."""

    threads: int
    requests: int
    notes: int

    @classmethod
    def of(cls, session: Session) -> "LastChanges":
        """Takes a session that `read_head` gave."""
        return cls(session.threads_change, session.requests_change, session.notes_change)  # type: ignore[attr-defined]


def _last_change(model: type[Thread | ToolRequest | SessionNote]) -> Coalesce:
    rows = model.objects.filter(session_id=OuterRef("pk")).order_by("-change")
    return Coalesce(Subquery(rows.values("change")[:1]), NEVER, output_field=BigIntegerField())


_HEAD = Prepared(
    lambda: (
        Session.objects.defer("raw")
        .filter(pk=slot("id"))
        .annotate(
            threads_change=_last_change(Thread),
            requests_change=_last_change(ToolRequest),
            notes_change=_last_change(SessionNote),
        )
    )
)

_FIRST_WAITING = Prepared(lambda: ToolRequest.objects.inbox().filter(session_id=slot("id")).values_list("call_id")[:1])


def first_waiting_call(session_id: str) -> str | None:
    return next((call_id for (call_id,) in _FIRST_WAITING.rows(id=session_id)), None)


def read_head(session_id: str) -> Session | None:
    return next(iter(_HEAD.models(id=session_id)), None)
