"""Keyset pages: rows that arrive or leave between two calls shift nothing."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet
from django.http import HttpResponse
from ninja import Field, Schema

from dashboard.actions.errors import Invalid
from dashboard.api.common.responses import to_json
from dashboard.store.models.sessions import EVENTS_AT_ONCE

M = TypeVar("M", bound=Model)
T = TypeVar("T")

MAX_PAGE_BYTES = 8 * 1024 * 1024
BAD_PAGE = "page: must be the `next_page` of an earlier answer from this list."


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000, description="A page of large items ends early; follow `next_page`.")
    page: str = Field("", description="The `next_page` of the previous answer.")


class Page(Schema, Generic[T]):
    data: list[T]
    next_page: str | None


def page_of(
    rows: QuerySet[M, M], order: str, paging: Paging, shape_of: Callable[[M], Any], **fields: object
) -> HttpResponse:
    """Orders by one field, descending if it starts with a minus, and then by the primary key.

    `shape_of` gives a row's shape, or its finished JSON as text. `fields` stand next to `data` in the answer.
    """
    field = order.removeprefix("-")
    tie_break, beyond = ("pk", "gt") if order == field else ("-pk", "lt")
    signer = signing.Signer(salt=f"page:{rows.model.__name__}:{order}", sep=".")
    if paging.page:
        value, key = _read_cursor(signer, paging.page)
        # The first condition is implied by the second, but only it lets the database seek in the index.
        rows = rows.filter(**{f"{field}__{beyond}e": value})
        rows = rows.filter(Q(**{f"{field}__{beyond}": value}) | Q(**{f"pk__{beyond}": key}))

    items: list[str] = []
    size, last, next_page = 0, None, None
    for row in rows.order_by(order, tie_break)[: paging.limit + 1].iterator(EVENTS_AT_ONCE):
        if len(items) == paging.limit or size >= MAX_PAGE_BYTES:
            next_page = signer.sign_object(last)
            break
        items.append(shape if isinstance(shape := shape_of(row), str) else to_json(shape))
        size += len(items[-1])
        last = [str(getattr(row, field)), row.pk]
    rest = ",".join(f'"{name}":{to_json(value)}' for name, value in {"next_page": next_page, **fields}.items())
    return HttpResponse(f'{{"data":[{",".join(items)}],{rest}}}', "application/json")


def _read_cursor(signer: signing.Signer, page: str) -> Any:
    try:
        return signer.unsign_object(page)
    except signing.BadSignature:
        raise Invalid(BAD_PAGE) from None
