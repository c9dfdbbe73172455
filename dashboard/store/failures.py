"""Counts what went wrong in a session. The API words a denial as an error result, but it is no failure."""

from collections.abc import Sequence

from dashboard.store.models import Session
from dashboard.trace.events import Category, Event


def added_by(session: Session, news: Sequence[Event]) -> int:
    """What events that are not stored yet add to the count. A denial that comes after its result takes one away."""
    call_ids = {event.call_id for event in news} - {""}
    rows = session.events.filter(call_id__in=call_ids, is_copy=False)
    stored = [row.parsed for row in rows]
    return _count([*stored, *news]) - _count(stored)


def _count(events: Sequence[Event]) -> int:
    # A model request that fails has a `session.error` as well as its span.
    errors = [event for event in events if event.is_error and event.category is not Category.SPAN]
    failed_calls = {event.call_id for event in errors} - {event.call_id for event in events if event.is_denial}
    return len(failed_calls - {""}) + sum(not event.call_id for event in errors)
