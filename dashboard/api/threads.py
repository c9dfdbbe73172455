from dataclasses import dataclass
from datetime import datetime

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from dashboard.api.paging import Page, Paging, page_of
from dashboard.api.responses import Problem, to_json
from dashboard.api.sessions import find_session
from dashboard.store import models
from dashboard.trace.fields import label

router = Router(tags=["threads"])


@dataclass
class Thread:
    id: str
    parent_thread_id: str | None
    agent_name: str
    status: str
    state: str
    waiting: int
    created_at: datetime


@router.get("/sessions/{session_id}/threads", response={200: Page[Thread], 404: Problem, 422: Problem})
def list_threads(request: HttpRequest, session_id: str, paging: Query[Paging]) -> HttpResponse:
    """Oldest first."""
    threads = find_session(session_id).threads.all()
    primary_id = threads.filter(is_child=False).values_list("thread_id", flat=True).first()
    return page_of(threads, "created_at", paging, lambda thread: to_json(_shape(thread, primary_id)))


def _shape(thread: models.Thread, primary_id: str | None) -> Thread:
    return Thread(
        id=thread.thread_id,
        parent_thread_id=(label(thread.data.get("parent_thread_id")) or primary_id) if thread.is_child else None,
        agent_name=thread.agent_name,
        status=thread.status,
        state=thread.state,
        waiting=thread.waiting,
        created_at=thread.created_at,
    )
