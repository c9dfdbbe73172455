"""Keeps the merged spans of long sessions. A page starts from them, and then asks for what has changed since."""

import json
from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from dashboard.store.database.transactions import writing
from dashboard.store.models import MergedTimeline, Session
from dashboard.store.sessions.timeline import Timeline
from dashboard.trace.merging import Threads, merge
from dashboard.trace.timeline import Merged, Span

MIN_EVENTS = 5000
_MIN_AGE = timedelta(minutes=5)
"""Merging reads the whole session, so it is not repeated for each change."""


def stored(session: Session, after: int) -> tuple[int, Threads] | None:
    """The spans and their change number, if that is past `after`."""
    usable = MergedTimeline.objects.filter(session=session, change__gt=after, change__lte=session.change)
    if session.event_count < MIN_EVENTS or not (found := usable.first()):
        return None
    return found.change, {
        thread_id: [Span._make([*fields, merged and Merged(*merged)]) for *fields, merged in spans]
        for thread_id, spans in json.loads(found.raw).items()
    }


def merge_some() -> bool:
    """Merges one session's spans. Returns whether any session was due."""
    now = timezone.now()
    is_outdated = ~Q(merged_timeline__change=F("change")) & Q(merged_timeline__made_at__lt=now - _MIN_AGE)
    due = Session.objects.filter(Q(merged_timeline=None) | is_outdated, event_count__gte=MIN_EVENTS)
    # An import in progress may yet be undone.
    found = due.exclude(imported=True, retry_at__isnull=False).values_list("pk", "change").first()
    if found is None:
        return False
    session_id, change = found
    fields = {"change": change, "made_at": now, "raw": json.dumps(merge(Timeline(session_id).everything()))}
    with writing():
        if Session.objects.select_for_update().filter(pk=session_id).only("pk").first():
            MergedTimeline.objects.update_or_create(session_id=session_id, defaults=fields)
    return True
