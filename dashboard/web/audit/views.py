"""The audit: a filtered list, a page for each entry, and downloads."""

from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urlencode

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe
from pydantic import Field, ValidationError

from dashboard.store.audit import export as audit_export
from dashboard.store.audit import queries
from dashboard.store.models import AuditEntry
from dashboard.web.audit.lines import ACTOR_TYPES, RESULTS, lines_of, title_of
from dashboard.web.common.error_pages import notice

PAGE = 50

_FILTERS = [field.alias or name for name, field in queries.Filters.model_fields.items()]
_EXPORTS = {
    "jsonl": (audit_export.as_json_lines, "application/x-ndjson"),
    "csv": (audit_export.as_csv, "text/csv; charset=utf-8"),
}


class Address(queries.Filters):
    before: int | None = Field(None, ge=1, lt=2**63)


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    given = _given(request, *_FILTERS)
    context: dict[str, Any] = {
        "given": given,
        "query": urlencode(given),
        "actions": _action_choices(given.get("action", "")),
        "actor_types": ACTOR_TYPES,
        "results": RESULTS,
    }
    try:
        address = Address.model_validate(given | _given(request, "before"))
    except ValidationError as error:
        return render(request, "audit/page.html", context | {"problem": _explain(error)}, status=400)
    entries = address.entries().filter(number__lt=address.before) if address.before else address.entries()
    shown, has_more = queries.batch(entries.order_by("-number"), PAGE)
    context |= {
        "lines": lines_of(shown),
        "is_first_page": not address.before,
        "older": urlencode(given | {"before": shown[-1].number}) if has_more else "",
    }
    return render(request, "audit/page.html", context)


@require_safe
def show_entry(request: HttpRequest, number: int) -> HttpResponse:
    entry = get_object_or_404(queries.with_previous_hash(AuditEntry.objects.all()), number=number)
    return render(request, "audit/entry.html", {"line": lines_of([entry], alone=True)[0], "entry": entry})


@require_safe
def export(request: HttpRequest, extension: str) -> HttpResponseBase:
    try:
        filters = queries.Filters.model_validate(_given(request, *_FILTERS))
    except ValidationError as error:
        return HttpResponse(notice("Nothing was exported", _explain(error)), status=400)
    write, content_type = _EXPORTS[extension]
    headers = {"Content-Disposition": content_disposition_header(True, f"threadboard-audit.{extension}")}
    return StreamingHttpResponse(_off_the_loop(write(filters.entries())), content_type, headers=headers)


async def _off_the_loop(pieces: Iterator[str]) -> AsyncIterator[str]:
    """Under ASGI, Django would read a plain iterator into memory whole."""
    next_piece = sync_to_async(lambda: next(pieces, ""))
    while piece := await next_piece():
        yield piece


def _given(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: value for name in names if (value := request.GET.get(name, "").strip())}


def _explain(error: ValidationError) -> str:
    return " ".join(f"“{fault['loc'][0]}”: {fault['msg']}." for fault in error.errors())


def _action_choices(chosen: str) -> dict[str, str]:
    choices: dict[str, str] = {}
    for action in queries.actions():
        family = action.partition(".")[0]
        choices |= {family: f"{title_of(family)}: all", action: f"\N{EM SPACE}{title_of(action)}"}
    return choices if not chosen or chosen in choices else {chosen: chosen} | choices


urlpatterns = [
    path("audit/", show, name="audit"),
    path("audit/<int:number>/", show_entry, name="audit_entry"),
    *(path(f"audit/export.{each}", export, {"extension": each}, name=f"audit_{each}") for each in _EXPORTS),
]
