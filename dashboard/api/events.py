from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Schema
from pydantic import ConfigDict

from dashboard.actions.remote.steering import find_session, find_thread
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem
from dashboard.store import models
from dashboard.trace.events import PRIMARY

router = Router(tags=["events"])


class Event(Schema):
    """An event, with whatever fields the Managed Agents API gave it."""

    model_config = ConfigDict(extra="allow")


_RESPONSES = {200: Page[Event], 404: Problem, 422: Problem}


@router.get("/sessions/{session_id}/events", response=_RESPONSES)
def list_session_events(request: HttpRequest, session_id: str, paging: Query[Paging]) -> HttpResponse:
    """The session's own log, as received, oldest first."""
    return _as_received(find_session(session_id).events.filter(log=PRIMARY), paging)


@router.get("/sessions/{session_id}/threads/{thread_id}/events", response=_RESPONSES)
def list_thread_events(request: HttpRequest, session_id: str, thread_id: str, paging: Query[Paging]) -> HttpResponse:
    """The thread's own log, as received, oldest first. The primary thread's log is the session's."""
    session = find_session(session_id)
    thread = find_thread(session, thread_id)
    events = session.events.filter(log=thread.key)
    # A child's log holds only its own events, and saying so lets the database use the thread's index.
    return _as_received(events.filter(thread_id=thread.key) if thread.is_child else events, paging)


def _as_received(events: QuerySet[models.Event], paging: Paging) -> HttpResponse:
    return page_of(events, "position", paging, lambda event: event.raw)
