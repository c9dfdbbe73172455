"""The one definition of a session's errors: each error event, and each call that failed.

The API also reports a denial, and the interrupt of a call that waited, as an error result; neither has failed.
A failed model request counts by its error event.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.store.database.prepared import counting, slot
from dashboard.store.models import Event, ToolRequest
from dashboard.trace.events import Category
from dashboard.trace.requests import CUT_SHORT

_COUNT = counting(lambda: errors_of(slot("session_id")).order_by())


def errors_of(session_id: str) -> QuerySet[Event]:
    """Error events, and one result for each failed call, oldest first."""
    same_call = Q(session=OuterRef("session"), call_id=OuterRef("call_id"))
    reported_before = Q(is_error=True, is_copy=False, pk__lt=OuterRef("pk"), call_id__gt="")
    is_failed_call = Q(
        ~Exists(Event.objects.filter(same_call, Q(is_denied_by_policy=True) | reported_before)),
        ~Exists(ToolRequest.objects.filter(same_call, Q(answer_denies=True) | Q(closure__in=CUT_SHORT))),
        # By type and not by category, or SQLite may take that index and read all of the session's results.
        type__endswith="tool_result",
    )
    errors = Event.objects.filter(session_id=session_id, is_error=True, is_copy=False)
    return errors.filter(Q(category=Category.ERROR) | is_failed_call).order_by("position", "pk")


def count_errors(session_id: str) -> int:
    return int(_COUNT.rows(session_id=session_id)[0][0])
