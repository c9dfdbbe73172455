from typing import Literal

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.api.common.days import DaysQuery
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem
from dashboard.store.audit import export
from dashboard.store.audit.queries import matching, with_previous_hash

router = Router(tags=["audit"])


class _Filters(BaseModel):
    action: str = Field("", description="Such as `request.answered`, or a whole family such as `request`.")
    actor: str = Field("", description="The name of a person or a rule.")
    actor_type: Literal["user", "rule", "deadline", "outside", "system"] | None = None
    session_id: str = ""
    call_id: str = ""
    result: Literal["allow", "deny", "ok", "error"] | None = None


class AuditQuery(Paging, _Filters, DaysQuery):
    order: Literal["asc", "desc"] = "asc"


@router.get("/audit", response={200: Page[export.Entry], 422: Problem})
def list_entries(request: HttpRequest, query: Query[AuditQuery]) -> HttpResponse:
    """Who did what, oldest first unless `order` is `desc`."""
    order = "number" if query.order == "asc" else "-number"
    entries = matching(query.days(), **query.model_dump(include=set(_Filters.model_fields)))
    return page_of(with_previous_hash(entries), order, query, lambda entry: export.as_json(entry, exact=True))
