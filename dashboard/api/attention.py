from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from ninja import Query, Router
from pydantic import AwareDatetime, Strict

from dashboard.actions import attention
from dashboard.actions.permissions import Permission
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import StrictBody
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond, shaped
from dashboard.api.common.scope import ScopeQuery
from dashboard.store.models import AttentionItem, AttentionKind

router = Router(tags=["attention"])


@dataclass
class Item:
    id: int
    kind: str
    session_id: str | None
    thread_id: str | None
    event_id: str | None
    since: datetime
    summary: str
    acknowledged_by: str | None
    note: str | None
    snoozed_until: datetime | None


class ItemQuery(Paging, ScopeQuery):
    kind: AttentionKind | None = None
    session_id: str = ""


class Acknowledgement(StrictBody):
    note: str | None = None
    until: Annotated[AwareDatetime, Strict(False)] | None = None


_WITHOUT_NOTE = Acknowledgement()


@router.get("/attention", response={200: Page[Item], 422: Problem})
def list_attention_items(request: HttpRequest, query: Query[ItemQuery]) -> HttpResponse:
    """The open items, oldest first."""
    filters = {"kind": query.kind, "session_id": query.session_id}
    items = AttentionItem.objects.open(timezone.now()).filter(**{name: v for name, v in filters.items() if v})
    return page_of(items.filter(query.scope().condition("session")), "since", query, partial(shaped, Item))


@router.post(
    "/attention/{item_id}/acknowledge",
    auth=Bearer(Permission.ACKNOWLEDGE),
    response={200: Item, 403: Problem, 404: Problem, 409: Problem, 422: Problem},
)
def acknowledge(request: TokenRequest, item_id: str, body: Acknowledgement = _WITHOUT_NOTE) -> HttpResponse:
    """Closes the item. With `until`, it opens again at that time unless its cause has ended."""
    ids = [int(item_id)] if item_id.isdecimal() and len(item_id) < 19 else []
    attention.acknowledge(request.auth, ids, body.note or "", body.until)
    return respond(shaped(Item, AttentionItem.objects.get(pk__in=ids)))
