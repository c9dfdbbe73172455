from dataclasses import dataclass, fields
from datetime import datetime

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router

from dashboard.actions.remote.steering import find_session
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond, to_json
from dashboard.store import models, search
from dashboard.store.search import words
from dashboard.trace.fields import label

router = Router(tags=["sessions"])


@dataclass
class Session:
    id: str
    title: str
    agent_name: str
    status: str
    state: str
    waiting: int
    open_workflow_runs: int
    cost_cents: int
    created_at: datetime
    active_at: datetime
    archived_at: datetime | None
    deleted_at: datetime | None
    imported: bool


@dataclass
class Thread:
    id: str
    parent_thread_id: str | None
    agent_name: str
    status: str
    state: str
    waiting: int
    created_at: datetime


class SessionQuery(Paging):
    q: str = Field("", description="Part of a title, an agent's name or an id, or words that one event has.")


@router.get("/sessions", response={200: Page[Session], 422: Problem})
def list_sessions(request: HttpRequest, query: Query[SessionQuery]) -> HttpResponse:
    """Newest first."""
    sessions = models.Session.objects.defer("raw").filter(search.matching(words.Query(query.q)))
    return page_of(sessions, "-created_at", query, lambda session: to_json(_shape(session)))


@router.get("/sessions/{session_id}", response={200: Session, 404: Problem})
def get_session(request: HttpRequest, session_id: str) -> HttpResponse:
    return respond(_shape(find_session(session_id)))


@router.get(
    "/sessions/{session_id}/threads", tags=["threads"], response={200: Page[Thread], 404: Problem, 422: Problem}
)
def list_threads(request: HttpRequest, session_id: str, paging: Query[Paging]) -> HttpResponse:
    """Oldest first."""
    threads = find_session(session_id).threads.all()
    primary_id = threads.filter(is_child=False).values_list("thread_id", flat=True).first()
    return page_of(threads, "created_at", paging, lambda thread: to_json(_thread_shape(thread, primary_id)))


def _shape(session: models.Session) -> Session:
    return Session(**{field.name: getattr(session, field.name) for field in fields(Session)})


def _thread_shape(thread: models.Thread, primary_id: str | None) -> Thread:
    return Thread(
        id=thread.thread_id,
        parent_thread_id=(label(thread.data.get("parent_thread_id")) or primary_id) if thread.is_child else None,
        agent_name=thread.agent_name,
        status=thread.status,
        state=thread.state,
        waiting=thread.waiting,
        created_at=thread.created_at,
    )
