"""Gives both copies of a subagent's call, and their replies, the same `call_id`: the id on the primary log."""

from collections import Counter
from collections.abc import Collection, Mapping

from dashboard.store.database.changes import rows_of_events
from dashboard.store.database.revisions import Revision
from dashboard.store.models import Event
from dashboard.trace.crossposts import MAX_COPY_LAG, pair
from dashboard.trace.events import PRIMARY, Category


def primary_ids(call_ids: Mapping[str, Collection[str]]) -> dict[tuple[str, str], str]:
    """For those of each session's calls that have another id on the primary log: that id, by session and own id."""
    linked = rows_of_events(call_ids, ("session_id", "event_id", "call_id"), "call_id NOT IN ('', event_id)")
    return {(session_id, own): primary for session_id, own, primary in linked}


def link(revision: Revision, thread_id: str, tool_name: str) -> set[str]:
    """Pairs a thread's calls of one tool again, and returns the ids of the calls whose pairing changed."""
    events = revision.session.events
    calls = events.filter(category=Category.CALL, thread_id=thread_id, tool_name=tool_name)
    rows = list(calls.order_by("position", "pk").values_list("pk", "log", "event_id", "call_id", "position"))
    copies = Counter(event_id for _, _, event_id, _, _ in rows)
    single = [(pk, log, position) for pk, log, event_id, _, position in rows if copies[event_id] == 1]
    # Parse only the calls that may have a partner: nearly always there are none.
    periods = {(log == PRIMARY, position // MAX_COPY_LAG) for _, log, position in single}
    candidates = [
        pk
        for pk, log, position in single
        if any((log != PRIMARY, position // MAX_COPY_LAG + step) in periods for step in (-1, 0, 1))
    ]
    pairs = pair(row.parsed for row in Event.objects.filter(pk__in=candidates).order_by("position", "pk"))

    changed = set()
    for pk, log, own_id, linked_to, _ in rows:
        if log != PRIMARY and (call_id := pairs.get(own_id, own_id)) != linked_to:
            events.filter(pk=pk).update(call_id=call_id, is_copy=call_id != own_id, change=revision.change)
            move_replies(revision, own_id, linked_to, call_id)
            changed |= {own_id, linked_to, call_id}
    return changed


def move_replies(revision: Revision, own_id: str, old_call_id: str, call_id: str) -> None:
    """Sets `call_id` on the replies that name `own_id`."""
    replies = revision.session.events.filter(call_id=old_call_id).exclude(category=Category.CALL)
    moved = [reply for reply in replies if reply.parsed.call_id == own_id]
    Event.objects.filter(pk__in=[reply.pk for reply in moved]).update(call_id=call_id, change=revision.change)
    if any(reply.is_error for reply in moved):
        revision.mark_errors_stale()
