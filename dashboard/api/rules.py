from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from dashboard.actions import rules
from dashboard.actions.errors import Invalid
from dashboard.actions.permissions import Permission
from dashboard.api.auth import Bearer, TokenRequest
from dashboard.api.inputs import StrictBody
from dashboard.api.paging import Page, Paging, page_of
from dashboard.api.responses import Problem, respond, to_json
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
    session_id: str | None
    expires_at: datetime | None
    reason: str | None
    is_on: bool
    is_suspended: bool
    version: int
    changed_by: str
    changed_at: datetime


class NewRule(StrictBody):
    name: str
    action: Literal["allow", "deny", "ask"]
    tool: str
    agent: str | None = None
    mcp_server: str | None = None
    input: dict[str, str] | None = None
    session_id: str | None = None
    expires_at: str | None = None
    reason: str | None = None


@router.get("/rules", response={200: Page[Rule], 422: Problem})
def list_rules(request: HttpRequest, query: Query[Paging]) -> HttpResponse:
    """Every rule, oldest first, including those that are off or have ended."""
    return page_of(models.Rule.objects.all(), "id", query, lambda row: to_json(_shape(row)))


@router.post(
    "/rules", auth=Bearer(Permission.CHANGE_RULES), response={201: Rule, 403: Problem, 409: Problem, 422: Problem}
)
def create_rule(request: TokenRequest, body: NewRule) -> HttpResponse:
    """Adds a rule, with no backtest. It applies at once, also to the calls that already wait."""
    expires_at = moment(body.expires_at)
    if body.expires_at is not None and expires_at is None:
        raise Invalid("expires_at: must be a time such as 2030-01-31T17:00:00Z.")
    draft = rules.Draft(**body.model_dump(exclude_none=True, exclude={"expires_at"}), expires_at=expires_at)
    return respond(_shape(rules.create(request.auth, draft)), 201)


@router.delete(
    "/rules/{rule_id}",
    auth=Bearer(Permission.CHANGE_RULES),
    response={204: None, 403: Problem, 404: Problem, 422: Problem},
)
def delete_rule(request: TokenRequest, rule_id: int) -> HttpResponse:
    """Removes a rule. The audit keeps what it said and decided."""
    rules.delete(request.auth, rule_id)
    return HttpResponse(status=204)


def _shape(rule: models.Rule) -> Rule:
    return Rule(
        id=rule.pk,
        name=rule.name,
        action=rule.action,
        tool=rule.tool,
        agent=rule.agent or None,
        mcp_server=rule.mcp_server or None,
        input=rule.input,
        session_id=rule.session_id or None,
        expires_at=rule.expires_at,
        reason=rule.reason or None,
        is_on=rule.is_on,
        is_suspended=rule.is_suspended,
        version=rule.version,
        changed_by=rule.changed_by,
        changed_at=rule.changed_at,
    )
