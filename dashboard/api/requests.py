from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from django.http import HttpResponse
from ninja import Query, Router

from dashboard.actions import decisions
from dashboard.actions.permissions import Permission
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import StrictBody
from dashboard.api.common.judgements import JudgedCommand, RequiredApprovals, commands_of
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond, shaped
from dashboard.api.common.scope import ScopeQuery
from dashboard.rules.ruleset import RuleSet
from dashboard.store.approvals import precedents
from dashboard.store.audit import Actor
from dashboard.store.long_json import defer_long, with_long
from dashboard.store.models import RequestState, ToolRequest

router = Router(tags=["requests"])


@dataclass
class Decider:
    type: str
    name: str


@dataclass
class Hold:
    by: str
    note: str


@dataclass
class Requirement(RequiredApprovals):
    approved_by: list[str]
    can_approve: list[str]


@dataclass
class Request:
    call_id: str
    kind: str
    session_id: str
    thread_id: str | None
    agent_name: str
    tool_name: str
    input: Any
    state: str
    result: str | None
    reason: str | None
    decided_by: Decider | None
    hold: Hold | None
    approvals: list[str]
    requirements: list[Requirement]
    problem: str | None
    opened_at: datetime
    commands: list[JudgedCommand]
    precedent: precedents.Precedent


@dataclass
class TooLate(Problem):
    result: str | None = None
    decided_by: Decider | None = None


class RequestQuery(Paging, ScopeQuery):
    state: RequestState | None = None
    session_id: str = ""
    agent: str = ""
    tool: str = ""


class Decision(StrictBody):
    result: Literal["allow", "deny"]
    reason: str | None = None


class Result(StrictBody):
    text: str
    is_error: bool | None = None


class HoldNote(StrictBody):
    note: str


_HOLD_RESPONSES = {200: Request, 403: Problem, 404: Problem, 409: TooLate, 422: Problem}
_REPLY_RESPONSES = {202: Request, 403: Problem, 404: Problem, 409: TooLate, 422: Problem}


@router.get("/requests", response={200: Page[Request], 422: Problem})
def list_requests(request: TokenRequest, query: Query[RequestQuery]) -> HttpResponse:
    """Tool calls that wait, or once waited, oldest first."""
    wanted = {"state": query.state, "session_id": query.session_id, "agent_name": query.agent, "tool_name": query.tool}
    requests = ToolRequest.objects.known().filter(**{column: value for column, value in wanted.items() if value})
    requests, rules = requests.filter(query.scope().condition("session")), RuleSet.in_force()
    return page_of(defer_long(requests), "opened_at", query, lambda row: _shape(with_long(row), request.auth, rules))


@router.post(
    "/sessions/{session_id}/requests/{call_id}/decision", auth=Bearer(Permission.DECIDE), response=_REPLY_RESPONSES
)
def decide(request: TokenRequest, session_id: str, call_id: str, body: Decision) -> HttpResponse:
    """Approves or denies a call. The decision is recorded now, and the follower delivers it.

    The request stays pending while an ask rule needs more approvals.
    """
    decided = decisions.decide(request.auth, session_id, call_id, body.result, body.reason or "")
    return respond(_shape(decided, request.auth), 202)


@router.delete(
    "/sessions/{session_id}/requests/{call_id}/decision",
    auth=Bearer(Permission.WITHDRAW),
    response={200: Request, 403: Problem, 404: Problem, 409: TooLate},
)
def withdraw(request: TokenRequest, session_id: str, call_id: str) -> HttpResponse:
    """Takes back a decision or a result that has not reached the API."""
    return respond(_shape(decisions.withdraw(request.auth, session_id, call_id), request.auth))


@router.post(
    "/sessions/{session_id}/requests/{call_id}/result", auth=Bearer(Permission.ANSWER), response=_REPLY_RESPONSES
)
def answer(request: TokenRequest, session_id: str, call_id: str, body: Result) -> HttpResponse:
    """Gives a custom tool's call its result. It is recorded now, and the follower delivers it."""
    answered = decisions.answer(request.auth, session_id, call_id, body.text, bool(body.is_error))
    return respond(_shape(answered, request.auth), 202)


@router.put("/sessions/{session_id}/requests/{call_id}/hold", auth=Bearer(Permission.HOLD), response=_HOLD_RESPONSES)
def hold(request: TokenRequest, session_id: str, call_id: str, body: HoldNote) -> HttpResponse:
    """Until the call is released, only the token's owner can decide it."""
    return respond(_shape(decisions.hold(request.auth, session_id, call_id, body.note), request.auth))


@router.delete("/sessions/{session_id}/requests/{call_id}/hold", auth=Bearer(Permission.HOLD), response=_HOLD_RESPONSES)
def release(request: TokenRequest, session_id: str, call_id: str) -> HttpResponse:
    """Ends the hold, whoever made it. The call's deadline starts again."""
    return respond(_shape(decisions.release(request.auth, session_id, call_id), request.auth))


def already_decided(error: decisions.AlreadyDecided) -> TooLate:
    return shaped(TooLate, error.request, detail=str(error))


def _shape(request: ToolRequest, reader: Actor, rules: RuleSet | None = None) -> Request:
    rules = rules or RuleSet.in_force()
    requirements = rules.requirements(request) if request.state == RequestState.PENDING else []
    counted = dict.fromkeys(name for each in requirements for name in each.approved_by)
    return shaped(
        Request,
        request,
        reason=request.denial_reason,
        hold=Hold(request.held_by, request.hold_note) if request.is_held else None,
        approvals=list(counted) if request.state == RequestState.PENDING else request.approved_by,
        requirements=[
            shaped(Requirement, each, rule=each.rule.name, group=each.rule.group, approvals=each.rule.approvals)
            for each in requirements
        ],
        commands=commands_of(rules.judge(request), reader),
        precedent=precedents.before(request),
    )
