"""The one definition of a session's errors: each error event, and each call that failed.

A denial is none, though the API reports it as an error result. A failed model request counts by its error event.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dashboard.store.models import Session
from dashboard.trace.events import Category, Event
from dashboard.trace.requests import order

_MAX_CALLS_AT_ONCE = 500


def may_count(event: Event) -> bool:
    return event.is_error or event.category is Category.CONFIRMATION or event.is_denied_by_policy


def count(session: Session, thread_ids: Collection[str] | None = None) -> int:
    """Counts afresh what `Session.error_count` keeps up with, or these threads' part of it."""
    events = session.events.filter(is_error=True, is_copy=False, category__in=(Category.ERROR, Category.RESULT))
    if thread_ids is not None:
        events = events.filter(thread_id__in=thread_ids)
    named = list(events.values_list("call_id", flat=True))
    call_ids = list(set(named) - {""})
    batches = (call_ids[start : start + _MAX_CALLS_AT_ONCE] for start in range(0, len(call_ids), _MAX_CALLS_AT_ONCE))
    return named.count("") + sum(_count(_of_calls(session, batch)) for batch in batches)


def added_by(session: Session, new_events: Sequence[Event]) -> int:
    """What events that are not stored yet add to the count. A denial that comes after its result takes one away."""
    stored = _of_calls(session, {event.call_id for event in new_events})
    return _count([*stored, *new_events]) - _count(stored)


@contextmanager
def recounting(session: Session, call_ids: Collection[str]) -> Iterator[None]:
    """Keeps the count right while replies move among these calls."""
    before = _count(_of_calls(session, call_ids))
    yield
    session.error_count += _count(_of_calls(session, call_ids)) - before


def _of_calls(session: Session, call_ids: Iterable[str]) -> list[Event]:
    """With the stored `call_id`, which joins the copies of a call that has another id in each log."""
    rows = session.events.filter(call_id__in=set(call_ids) - {""})
    return [replace(row.parsed, call_id=row.call_id) for row in rows]


def _count(events: Sequence[Event]) -> int:
    errors = [event for event in events if event.is_error and event.category in (Category.ERROR, Category.RESULT)]
    failed_calls = {event.call_id for event in errors} - _denied(events) - {""}
    return len(failed_calls) + sum(not event.call_id for event in errors)


def _denied(events: Sequence[Event]) -> set[str]:
    """The ids of the calls denied by the agent's policy, or by their first confirmation."""
    confirmations = [event for event in events if event.category is Category.CONFIRMATION]
    first = {event.call_id: event for event in sorted(confirmations, key=order, reverse=True)}
    by_policy = {call_id for event in events if event.is_denied_by_policy for call_id in (event.id, event.call_id)}
    return by_policy | {call_id for call_id, event in first.items() if event.data.get("result") == "deny"}
