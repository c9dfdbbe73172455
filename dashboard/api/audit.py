from typing import Literal

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem
from dashboard.store.audit import export
from dashboard.store.audit.queries import Filters, with_previous_hash

router = Router(tags=["audit"])


class AuditQuery(Paging, Filters):
    order: Literal["asc", "desc"] = "asc"


@router.get("/audit", response={200: Page[export.Entry], 422: Problem})
def list_entries(request: HttpRequest, query: Query[AuditQuery]) -> HttpResponse:
    """Who did what, oldest first unless `order` is `desc`."""
    order = "number" if query.order == "asc" else "-number"
    return page_of(with_previous_hash(query.entries()), order, query, lambda entry: export.as_json(entry, exact=True))
