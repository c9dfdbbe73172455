"""The sandboxes in which sessions run."""

from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import Field

from dashboard.actions.permissions import Permission
from dashboard.actions.remote import starting, writes
from dashboard.actions.remote.starting import Environment
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import IdempotencyKey, StrictBody
from dashboard.api.common.paging import Page
from dashboard.api.common.responses import WRITE_ERRORS, Problem, respond
from dashboard.upstream.networks import Network

router = Router(tags=["environments"])


class LimitedNetwork(StrictBody):
    type: Literal["limited"]
    allowed_hosts: list[str] = []
    allow_package_managers: bool = False
    allow_mcp_servers: bool = False


class OtherNetwork(StrictBody):
    type: Literal["unrestricted", "self_hosted"]


class NewEnvironment(StrictBody):
    name: str = starting.DEFAULT_ENVIRONMENT
    networking: Annotated[LimitedNetwork | OtherNetwork, Field(discriminator="type")] | None = None


@router.get("/environments", response={200: Page[Environment], writes.NOT_SENT: Problem})
def list_environments(request: HttpRequest) -> HttpResponse:
    """The unarchived ones, read from the API, all on one page."""
    return respond({"data": starting.list_environments(), "next_page": None})


@router.post(
    "/environments",
    auth=Bearer(Permission.CREATE_ENVIRONMENTS),
    response={201: Environment, **WRITE_ERRORS},
)
def create_environment(request: TokenRequest, body: NewEnvironment, key: IdempotencyKey = "") -> HttpResponse:
    """Creates a cloud sandbox. It reaches no host unless `networking` says so."""
    network = Network(**body.networking.model_dump()) if body.networking else Network()
    return respond(starting.create_environment(request.auth, body.name, network, key=key), 201)
