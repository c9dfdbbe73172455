from dataclasses import dataclass
from datetime import datetime

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from dashboard.actions import freezes
from dashboard.actions.permissions import Permission
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import StrictBody
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond, shaped
from dashboard.store import models
from dashboard.store.sessions.freezes import Progress

router = Router(tags=["freezes"])


@dataclass
class NotStopped:
    session_id: str
    why: str


@dataclass
class Freeze:
    id: int
    reason: str
    agent: str | None
    environment_id: str | None
    by: str
    created_at: datetime
    interrupted: int
    not_stopped_count: int
    not_stopped: list[NotStopped]


class NewFreeze(StrictBody):
    reason: str
    agent: str | None = None
    environment_id: str | None = None


@router.get("/freezes", response={200: Page[Freeze], 422: Problem})
def list_freezes(request: HttpRequest, query: Query[Paging]) -> HttpResponse:
    """Those in force, oldest first."""
    return page_of(models.Freeze.objects.all(), "created_at", query, _shape)


@router.post(
    "/freezes", auth=Bearer(Permission.FREEZE), response={201: Freeze, 403: Problem, 409: Problem, 422: Problem}
)
def create_freeze(request: TokenRequest, body: NewFreeze) -> HttpResponse:
    """With neither `agent` nor `environment_id`, it freezes everything. The interrupts follow in the background."""
    return respond(_shape(freezes.create(request.auth, body.reason, body.agent, body.environment_id)), 201)


@router.delete("/freezes/{freeze_id}", auth=Bearer(Permission.FREEZE), response={204: None, 403: Problem, 404: Problem})
def lift_freeze(request: TokenRequest, freeze_id: int) -> HttpResponse:
    freezes.lift(request.auth, freeze_id)
    return HttpResponse(status=204)


def _shape(freeze: models.Freeze) -> Freeze:
    progress = Progress.of(freeze)
    return shaped(
        Freeze,
        freeze,
        by=freeze.created_by,
        interrupted=progress.interrupted,
        not_stopped_count=progress.unstopped_count,
        not_stopped=[NotStopped(each.session.id, each.why) for each in progress.unstopped],
    )
