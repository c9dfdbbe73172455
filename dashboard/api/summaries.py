from dataclasses import dataclass

from django.http import HttpResponse
from ninja import Router

from dashboard.actions.permissions import Permission, may
from dashboard.actions.remote.steering import find_session
from dashboard.api.common.auth import TokenRequest
from dashboard.api.common.responses import Problem, respond
from dashboard.store.summary import delegations
from dashboard.store.summary.quotes import Quote
from dashboard.store.summary.session import summary_of

router = Router(tags=["sessions"])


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
        first_error=FirstError(error.event_id, error.call_id or None, error.text) if error else None,
        files=[ChangedFile(file.path, file.added, file.removed) for file in summary.files],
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
