from dataclasses import dataclass
from datetime import datetime

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router

from dashboard.actions.errors import NotFound
from dashboard.api.paging import Page, Paging, page_of
from dashboard.api.responses import Problem, respond, to_json
from dashboard.store import models, search
from dashboard.store.search import words
from dashboard.trace.fields import storable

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


def find_session(session_id: str) -> models.Session:
    session = models.Session.objects.defer("raw").filter(pk=storable(session_id)).first()
    if session is None:
        raise NotFound("There is no such session.")
    return session


def _shape(session: models.Session) -> Session:
    return Session(
        id=session.id,
        title=session.title,
        agent_name=session.agent_name,
        status=session.status,
        state=session.state,
        waiting=session.waiting,
        open_workflow_runs=session.open_workflow_runs,
        cost_cents=session.cost_cents,
        created_at=session.created_at,
        active_at=session.active_at,
        archived_at=session.archived_at,
        deleted_at=session.deleted_at,
        imported=session.imported,
    )
