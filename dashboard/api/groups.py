from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from dashboard.actions.access import groups
from dashboard.actions.permissions import Permission
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import StrictBody
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond
from dashboard.store import models

router = Router(tags=["groups"])

_ADMIN = Bearer(Permission.MANAGE_GROUPS)


@dataclass
class Group:
    id: int
    name: str
    members: list[str]


class Members(StrictBody):
    members: list[str]


class NewGroup(StrictBody):
    name: str
    members: list[str] | None = None


@router.get("/groups", response={200: Page[Group], 422: Problem})
def list_groups(request: HttpRequest, query: Query[Paging]) -> HttpResponse:
    """The groups that ask rules can name, oldest first."""
    return page_of(models.Group.objects.all(), "id", query, _shape)


@router.post("/groups", auth=_ADMIN, response={201: Group, 403: Problem, 409: Problem, 422: Problem})
def create_group(request: TokenRequest, body: NewGroup) -> HttpResponse:
    """`members` are people's names."""
    return respond(_shape(groups.create(request.auth, body.name, body.members or [])), 201)


@router.put("/groups/{group_id}", auth=_ADMIN, response={200: Group, 403: Problem, 404: Problem, 422: Problem})
def set_members(request: TokenRequest, group_id: int, body: Members) -> HttpResponse:
    """Replaces the members. On calls that still wait, the approvals of those who leave stop counting."""
    return respond(_shape(groups.set_members(request.auth, group_id, body.members)))


@router.delete(
    "/groups/{group_id}", auth=_ADMIN, response={204: None, 403: Problem, 404: Problem, 409: Problem, 422: Problem}
)
def delete_group(request: TokenRequest, group_id: int) -> HttpResponse:
    """Refused while a rule names the group."""
    groups.delete(request.auth, group_id)
    return HttpResponse(status=204)


def _shape(group: models.Group) -> Group:
    return Group(group.pk, group.name, sorted(group.members.values_list("username", flat=True)))
