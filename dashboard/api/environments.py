"""The sandboxes in which sessions run."""

from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Router
from ninja.errors import HttpError
from pydantic import Field

from dashboard.actions import starting, writes
from dashboard.actions.starting import Environment
from dashboard.api.auth import TokenRequest, admin
from dashboard.api.inputs import Exact, Key
from dashboard.api.paging import Page
from dashboard.api.responses import Problem, respond
from dashboard.api.roles import admins_only
from dashboard.upstream.errors import ApiError
from dashboard.upstream.networks import Network

router = Router(tags=["environments"])


class LimitedNetwork(Exact):
    type: Literal["limited"]
    allowed_hosts: list[str] = []
    allow_package_managers: bool = False
    allow_mcp_servers: bool = False


class UnrestrictedNetwork(Exact):
    type: Literal["unrestricted"]


class NewEnvironment(Exact):
    name: str = starting.DEFAULT_ENVIRONMENT
    networking: Annotated[LimitedNetwork | UnrestrictedNetwork, Field(discriminator="type")] | None = None


@router.get("/environments", response={200: Page[Environment], writes.NOT_SENT: Problem})
def list_environments(request: HttpRequest) -> HttpResponse:
    """The unarchived ones, read from the API, all on one page."""
    try:
        return respond({"data": starting.list_environments(), "next_page": None})
    except ApiError as error:
        raise HttpError(writes.NOT_SENT, str(error)) from None


@router.post(
    "/environments",
    auth=admins_only("create an environment"),
    response={201: Environment, frozenset({400, 403, 404, 409, 422, 429, 502, 504}): Problem},
)
def create_environment(request: TokenRequest, body: NewEnvironment, key: Key = "") -> HttpResponse:
    """Creates a cloud sandbox. It reaches no host unless `networking` says so."""
    actor = admin(request, "create an environment")
    network = Network(**body.networking.model_dump()) if body.networking else Network()
    return respond(starting.create_environment(actor, body.name, network, key=key), 201)
