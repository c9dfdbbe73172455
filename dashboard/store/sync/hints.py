"""Sessions that a webhook named, on their way from a web process to the follower that polls."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import ReadHint, Session

MAX_HINTS = 500

# A session that is followed has probably told us the same on its stream.
_NEXT = Prepared(
    lambda: ReadHint.objects.filter(due_at__lte=slot("now")).order_by(
        Exists(Session.objects.filter(pk=OuterRef("pk"), follower__gt="")), "-received_at"
    )[:1]
)


def add(session_id: str) -> None:
    """Past the limit, the oldest hints go: a sweep has most likely covered them."""
    now = timezone.now()
    with writing():
        ReadHint.objects.bulk_create(
            [ReadHint(session_id, now, now)],
            update_conflicts=True,
            unique_fields=["pk"],
            update_fields=["received_at", "due_at"],
        )
        for oldest in ReadHint.objects.order_by("-received_at")[MAX_HINTS : MAX_HINTS + 1]:
            ReadHint.objects.filter(received_at__lte=oldest.received_at).delete()
        announce(bus.HINTS)


def next_due() -> ReadHint | None:
    return next(iter(_NEXT.models(now=timezone.now())), None)


def finish(hint: ReadHint, repeat_after: timedelta | None) -> None:
    """Leaves alone a hint for the same session that arrived meanwhile."""
    with writing():
        row = ReadHint.objects.filter(pk=hint.pk, received_at=hint.received_at)
        if repeat_after:
            row.update(due_at=hint.received_at + repeat_after)
        else:
            row.delete()
