"""Counts what went wrong in a session. The API reports a denial as an error result, but that is not counted."""

from collections.abc import Sequence

from dashboard.store.models import Session
from dashboard.trace.events import Category, Event
from dashboard.trace.requests import order


def may_count(event: Event) -> bool:
    return event.is_error or event.category is Category.CONFIRMATION or event.is_denied_by_policy


def added_by(session: Session, new_events: Sequence[Event]) -> int:
    """What events that are not stored yet add to the count. A denial that comes after its result takes one away."""
    call_ids = {event.call_id for event in new_events} - {""}
    rows = session.events.filter(call_id__in=call_ids, is_copy=False)
    stored = [row.parsed for row in rows]
    return _count([*stored, *new_events]) - _count(stored)


def _count(events: Sequence[Event]) -> int:
    # A model request that fails has a `session.error` as well as its span.
    errors = [event for event in events if event.is_error and event.category is not Category.SPAN]
    failed_calls = {event.call_id for event in errors} - _denied(events) - {""}
    return len(failed_calls) + sum(not event.call_id for event in errors)


def _denied(events: Sequence[Event]) -> set[str]:
    """The ids of the calls denied by the agent's policy, or by their first confirmation."""
    confirmations = [event for event in events if event.category is Category.CONFIRMATION]
    first = {event.call_id: event for event in sorted(confirmations, key=order, reverse=True)}
    by_policy = {event.call_id for event in events if event.is_denied_by_policy}
    return by_policy | {call_id for call_id, event in first.items() if event.data.get("result") == "deny"}
