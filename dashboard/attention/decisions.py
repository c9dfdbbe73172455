"""Findings about decisions: one that the deadline made, and one that has not reached the API."""

from datetime import timedelta

from django.utils import timezone

from dashboard.attention.findings import Finding, quote_call
from dashboard.attention.reconciling import reconcile
from dashboard.store.attention import evidence
from dashboard.store.models import AttentionKind, AttentionSettings, ToolRequest
from dashboard.trace.events import PRIMARY, Event
from dashboard.trace.fields import to_stamp


def expired(request: ToolRequest) -> Finding:
    summary = f"Nobody answered in time, so the deadline denied {_quoted(request)}."
    return _finding(AttentionKind.EXPIRED, request, summary)


def check_undelivered() -> None:
    """Needs no follower: that none is running is one reason for a decision to wait."""
    stored = evidence.undelivered_items()  # First, so that an item that another process raises now is not cleared.
    overdue = timezone.now() - timedelta(seconds=AttentionSettings.get().undelivered_seconds)
    reconcile(map(_undelivered, evidence.undelivered_requests(overdue)), [item.key for item in stored])


def _undelivered(request: ToolRequest) -> Finding:
    decision = {"allow": "approval of", "deny": "denial of"}.get(request.result, "result for")
    return _finding(AttentionKind.UNDELIVERED, request, f"The {decision} {_quoted(request)} has not reached the API.")


def _finding(kind: AttentionKind, request: ToolRequest, summary: str) -> Finding:
    stamp = to_stamp(request.decided_at or request.opened_at)
    where = {"thread_id": request.thread_id, "event_id": request.call_id}
    return Finding(kind, request.session_id, f"{request.call_id}:{stamp}", summary, stamp, cause=kind, **where)


def _quoted(request: ToolRequest) -> str:
    return quote_call(Event.read(PRIMARY, request.call))
