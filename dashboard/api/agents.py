from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from dashboard.actions.errors import Invalid
from dashboard.actions.permissions import Permission
from dashboard.actions.remote import agents
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import IdempotencyKey, StrictBody
from dashboard.api.common.paging import BAD_PAGE, Page, Paging
from dashboard.api.common.responses import WRITE_ERRORS, Problem, respond
from dashboard.trace.dialect import Pin
from dashboard.trace.fields import sequence
from dashboard.upstream.agent_specs import ASK, DEFAULT_TOOLS, AgentSpec, McpServer
from dashboard.upstream.errors import ApiError

router = Router(tags=["agents"])


class PinnedAgent(StrictBody):
    id: str
    version: int | None = None


class NewMcpServer(StrictBody):
    name: str
    url: str
    policy: str = ASK


class NewAgent(StrictBody):
    name: str
    model: str
    description: str | None = None
    system: str | None = None
    tools: dict[str, str] | None = None
    mcp_servers: list[NewMcpServer] | None = None
    skills: list[str] | None = None
    callable_agents: list[str | PinnedAgent] | None = None


@router.get("/agents", response={200: Page[dict[str, Any]], 422: Problem, 502: Problem})
def list_agents(request: HttpRequest, query: Query[Paging]) -> HttpResponse:
    """The unarchived agents as the API gives them, at most 100 to a page."""
    try:
        page = agents.page(query.limit, query.page)
    except ApiError as error:
        if error.status == 400 and query.page:
            raise Invalid(BAD_PAGE) from None
        raise
    return respond({"data": sequence(page.get("data")), "next_page": page.get("next_page")})


@router.post(
    "/agents",
    auth=Bearer(Permission.CREATE_AGENTS),
    response={201: dict[str, Any], **WRITE_ERRORS},
)
def create_agent(request: TokenRequest, body: NewAgent, key: IdempotencyKey = "") -> HttpResponse:
    """Creates an agent. A repeat with the same body and `Idempotency-Key` header gets the first one's answer."""
    spec = AgentSpec(
        name=body.name,
        model=body.model,
        description=body.description or "",
        system=body.system or "",
        tools=DEFAULT_TOOLS | (body.tools or {}),
        mcp_servers=[McpServer(**server.model_dump()) for server in body.mcp_servers or []],
        skills=body.skills or [],
        roster=[
            Pin(each) if isinstance(each, str) else Pin(each.id, each.version) for each in body.callable_agents or []
        ],
    )
    return respond(agents.create(request.auth, spec, key), 201)
