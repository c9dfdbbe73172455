from dataclasses import dataclass
from datetime import datetime

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router

from dashboard.actions.errors import Invalid
from dashboard.actions.permissions import Permission, may
from dashboard.actions.remote.steering import find_session
from dashboard.api.common.auth import TokenRequest
from dashboard.api.common.days import DaysQuery
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond, shaped
from dashboard.api.common.scope import ScopeQuery
from dashboard.store import models, search
from dashboard.store.search.query import Query as SearchQuery
from dashboard.store.sessions.listing import Selection, Sort, read_states
from dashboard.store.summary import delegations
from dashboard.store.summary.quotes import Quote
from dashboard.store.summary.session import summary_of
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
    missing_pages: str | None
    rerun_of: str | None
    environment_id: str | None
    agent_id: str | None
    agent_version: int | None
    deployment_id: str | None
    metadata: dict[str, str]


@dataclass
class Thread:
    id: str
    parent_thread_id: str | None
    agent_name: str
    status: str
    state: str
    waiting: int
    created_at: datetime


class SessionQuery(Paging, ScopeQuery, DaysQuery):
    q: str = Field("", description="Part of a title, an agent's name or an id, or words that one event has.")
    state: str = Field("", description="One, or several joined by commas.")
    agent: str = ""
    errors: bool | None = None
    sort: Sort | None = None

    def selection(self) -> Selection:
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise Invalid("from: must be no later than `to`.")
        try:
            states = read_states(self.state)
        except ValueError as error:
            raise Invalid(f"state: {error}.") from None
        return Selection(
            query=SearchQuery(self.q),
            states=states,
            agent=self.agent,
            days=self.days(),
            has_errors=self.errors,
            sort=self.sort or Sort.ACTIVITY,
            scope=self.scope(),
        )


@router.get("/sessions", response={200: Page[Session], 422: Problem})
def list_sessions(request: HttpRequest, query: Query[SessionQuery]) -> HttpResponse:
    """Newest first, or with `sort`, the highest first. `from` and `to` keep those that were open on any such day."""
    selection = query.selection()
    conditions = selection.filters, selection.scope.condition(), search.matching(selection.query)
    sessions, column = models.Session.objects.defer("raw").filter(*conditions), query.sort and query.sort.column
    return page_of(sessions, f"-{column or 'created_at'}", query, _shape)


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
    return page_of(threads, "created_at", paging, lambda thread: _thread_shape(thread, primary_id))


def _shape(session: models.Session) -> Session:
    return shaped(Session, session, title=session.exact_title or session.title, metadata=session.context.metadata)


def _thread_shape(thread: models.Thread, primary_id: str | None) -> Thread:
    parent_id = (label(thread.data.get("parent_thread_id")) or primary_id) if thread.is_child else None
    return shaped(Thread, thread, id=thread.thread_id, parent_thread_id=parent_id)


@dataclass
class Delegation:
    thread_id: str
    agent_name: str
    asked: str | None
    returned: str | None
    seconds: float | None
    cost_cents: int | None
    cost_is_estimate: bool


@dataclass
class FirstError:
    event_id: str
    call_id: str | None
    text: str


@dataclass
class ChangedFile:
    path: str
    added: int
    removed: int


@dataclass
class DeniedCall:
    call_id: str
    tool_name: str
    verdict: str


@dataclass
class Summary:
    task: str | None
    outcome: str
    answer: str | None
    delegations: list[Delegation]
    first_error: FirstError | None
    files: list[ChangedFile]
    denied: list[DeniedCall]
    waited_seconds: float
    gaps: list[str]


@router.get("/sessions/{session_id}/summary", response={200: Summary, 404: Problem})
def get_summary(request: TokenRequest, session_id: str) -> HttpResponse:
    """Derived from the stored events. `gaps` says what the log lacks, and which lists are cut short."""
    summary = summary_of(find_session(session_id), exact=may(request.auth, Permission.REVEAL))
    error = summary.first_error
    shape = Summary(
        task=_text(summary.task),
        outcome=summary.outcome,
        answer=_text(summary.answer),
        delegations=list(map(_delegation, summary.delegations)),
        first_error=shaped(FirstError, error) if error else None,
        files=[shaped(ChangedFile, file) for file in summary.files],
        denied=[DeniedCall(each.call.call_id, each.call.tool_name, each.verdict) for each in summary.denials],
        waited_seconds=summary.waits.seconds if summary.waits else 0,
        gaps=summary.gaps,
    )
    return respond(shape)


def _delegation(delegation: delegations.Delegation) -> Delegation:
    cost = delegation.cost
    return Delegation(
        thread_id=delegation.thread.thread_id,
        agent_name=delegation.thread.agent_name,
        asked=_text(delegation.asked),
        returned=_text(delegation.returned),
        seconds=delegation.seconds,
        cost_cents=cost.cents if cost else None,
        cost_is_estimate=cost.is_estimate if cost else False,
    )


def _text(quote: Quote | None) -> str | None:
    return quote.text if quote else None
