"""Finds the first of the errors that `store.ingest.failures` counts."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.store.models import Event, Session
from dashboard.trace.events import Category


def errors_of(session: Session) -> QuerySet[Event]:
    """Error events and failed calls' results, oldest first. The API reports a denial as an error, but it is none."""
    by_policy = session.events.filter(call_id=OuterRef("call_id"), is_denied_by_policy=True)
    by_answer = session.requests.filter(call_id=OuterRef("call_id"), answer_denies=True)
    # By type and not by category, or SQLite may take that index and read all of the session's results.
    is_failed_call = Q(~Exists(by_policy), ~Exists(by_answer), type__endswith="tool_result")
    errors = session.events.filter(Q(category=Category.ERROR) | is_failed_call, is_error=True, is_copy=False)
    return errors.order_by("position", "pk")
