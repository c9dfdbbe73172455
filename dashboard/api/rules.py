from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router

from dashboard.actions import rules
from dashboard.actions.errors import Invalid
from dashboard.actions.permissions import Permission
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import StrictBody
from dashboard.api.common.judgements import JudgedCommand, RequiredApprovals, commands_of, required_by
from dashboard.api.common.paging import BAD_PAGE, Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond, shaped
from dashboard.automation.authoring import backtest, files
from dashboard.automation.authoring.suggesting import MAX_SUGGESTIONS, suggestions
from dashboard.automation.authoring.trying import try_call
from dashboard.rules.judging import Verdict
from dashboard.store import models
from dashboard.trace.fields import moment

router = Router(tags=["rules"])


@dataclass
class Rule:
    id: int
    name: str
    action: str
    tool: str
    agent: str | None
    mcp_server: str | None
    input: dict[str, str]
    environment: str | None
    metadata: dict[str, str]
    session_id: str | None
    expires_at: datetime | None
    reason: str | None
    group: str | None
    approvals: int
    is_on: bool
    is_suspended: bool
    version: int
    changed_by: str
    changed_at: datetime
    warnings: list[str]


@dataclass
class Checked:
    verdict: Verdict
    rule: str | None
    commands: list[JudgedCommand]
    requirements: list[RequiredApprovals]


@dataclass
class Case:
    session_id: str
    call_id: str
    verdict: Verdict


@dataclass
class Backtest:
    tested: int
    alone: dict[Verdict, int]
    together: dict[Verdict, int]
    disagreements: list[Case]
    decided_now: list[Case]
    waiting_untested: int
    reserved: int
    warnings: list[str]


class NewRule(StrictBody):
    name: str
    action: Literal["allow", "deny", "ask"]
    tool: str
    agent: str | None = None
    mcp_server: str | None = None
    input: dict[str, str] | None = None
    environment: str | None = None
    metadata: dict[str, str] | None = None
    session_id: str | None = None
    expires_at: str | None = None
    reason: str | None = None
    group: str | None = None
    approvals: int | None = None
    approved: int | None = Field(None, description="A suggestion's count. Ignored, so that one can be posted as it is.")

    def draft(self) -> rules.Draft:
        expires_at = moment(self.expires_at)
        if self.expires_at is not None and expires_at is None:
            raise Invalid("expires_at: must be a time such as 2030-01-31T17:00:00Z.")
        given = self.model_dump(exclude_none=True, exclude={"expires_at", "version", "approved"})
        return rules.Draft(**given, expires_at=expires_at)


class ChangedRule(NewRule):
    version: int | None = None


class Call(StrictBody):
    tool: str
    input: dict[str, Any]
    agent: str | None = None
    session_id: str | None = None
    mcp_server: str | None = None


@router.get("/rules", response={200: Page[Rule], 422: Problem})
def list_rules(request: HttpRequest, query: Query[Paging]) -> HttpResponse:
    """Every rule, oldest first, including those that are off or have ended."""
    return page_of(models.Rule.objects.all(), "id", query, _shape)


@router.post(
    "/rules",
    auth=Bearer(Permission.CHANGE_SESSION_RULES),
    response={201: Rule, 403: Problem, 404: Problem, 409: Problem, 422: Problem},
)
def create_rule(request: TokenRequest, body: NewRule) -> HttpResponse:
    """Adds a rule, with no backtest. It applies at once, also to the calls that already wait."""
    return respond(_shape(rules.create(request.auth, body.draft())), 201)


@router.post("/rules/check", response={200: Checked, 422: Problem})
def check_call(request: TokenRequest, body: Call) -> HttpResponse:
    """What the rules in force would say of this call. It decides nothing."""
    judgement = try_call(body.tool, body.input, body.agent or "", body.session_id or "", body.mcp_server or "")
    name = judgement.finding.rule.name if judgement.finding.rule else None
    commands = commands_of(judgement, request.auth)
    return respond(Checked(judgement.finding.verdict, name, commands, required_by(judgement)))


@router.post(
    "/rules/backtest",
    auth=Bearer(Permission.CHANGE_SESSION_RULES),
    response={200: Backtest, 403: Problem, 422: Problem},
)
def backtest_rule(request: TokenRequest, body: NewRule, replacing: int | None = None) -> HttpResponse:
    """What the rule would have done to the newest stored calls, in place of the rule `replacing`. It saves nothing."""
    rule = body.draft().checked()
    found = backtest.backtest(rule, replacing)
    shape = shaped(
        Backtest,
        found,
        alone={verdict: found.alone[verdict] for verdict in Verdict},
        together={verdict: found.together[verdict] for verdict in Verdict},
        disagreements=[_case(case) for case in found.disagreements],
        decided_now=[_case(case) for case in found.decided_now],
        warnings=backtest.warnings(rule),
    )
    return respond(shape)


@router.get("/rules/suggestions", response={200: Page[NewRule], 422: Problem})
def list_suggestions(request: HttpRequest, query: Query[Paging]) -> HttpResponse:
    """Allow rules for what people often approved and never denied, most approved first."""
    if query.page not in ("", *map(str, range(MAX_SUGGESTIONS))):
        raise Invalid(BAD_PAGE)
    found, start = suggestions(), int(query.page or 0)
    end = start + query.limit
    data = [files.as_written(each.draft, is_on=True) | {"approved": each.approved} for each in found[start:end]]
    return respond({"data": data, "next_page": str(end) if end < len(found) else None})


@router.put(
    "/rules/{rule_id}",
    auth=Bearer(Permission.CHANGE_RULES),
    response={200: Rule, 403: Problem, 404: Problem, 409: Problem, 422: Problem},
)
def change_rule(request: TokenRequest, rule_id: int, body: ChangedRule) -> HttpResponse:
    """Replaces what the rule says. With `version`, it is refused if someone has changed the rule since."""
    return respond(_shape(rules.change(request.auth, rule_id, body.version, body.draft())))


@router.delete(
    "/rules/{rule_id}",
    auth=Bearer(Permission.CHANGE_SESSION_RULES),
    response={204: None, 403: Problem, 404: Problem, 422: Problem},
)
def delete_rule(request: TokenRequest, rule_id: int) -> HttpResponse:
    """Removes a rule. The audit keeps what it said and decided."""
    rules.delete(request.auth, rule_id)
    return HttpResponse(status=204)


def _shape(rule: models.Rule) -> Rule:
    return shaped(Rule, rule, warnings=backtest.warnings(rule))


def _case(case: backtest.Case) -> Case:
    return Case(case.request.session_id, case.request.call_id, case.finding.verdict)
