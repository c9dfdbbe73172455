"""The audit: a filtered list, a page for each entry, and downloads."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from dashboard.actions.permissions import Permission, may
from dashboard.store.audit import export as audit_export
from dashboard.store.audit import queries
from dashboard.store.models import AuditEntry
from dashboard.web.audit.forms import AuditFilterForm
from dashboard.web.audit.lines import lines_of
from dashboard.web.common.downloads import CSV, download
from dashboard.web.common.error_pages import notice
from dashboard.web.common.request import PageRequest, in_readers_zone

PAGE_SIZE = 50

_EXPORTS = {
    "jsonl": (audit_export.as_json_lines, "application/x-ndjson"),
    "csv": (audit_export.as_csv, CSV),
}


@require_safe
@in_readers_zone
def show(request: HttpRequest) -> HttpResponse:
    form = AuditFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "audit/page.html", {"form": form}, status=400)
    before = form.cleaned_data["before"]
    entries = queries.without_steps(form.entries())
    entries = entries.filter(number__lt=before) if before else entries
    shown, has_more = queries.batch(entries.order_by("-number"), PAGE_SIZE)
    context = {
        "form": form,
        "lines": lines_of(shown),
        "query": form.address_with(before=""),
        "older": form.address_with(before=shown[-1].number) if has_more else "",
    }
    return render(request, "audit/page.html", context)


@require_safe
def show_entry(request: HttpRequest, number: int) -> HttpResponse:
    entry = get_object_or_404(queries.with_previous_hash(AuditEntry.objects.all()), number=number)
    return render(request, "audit/entry.html", {"line": lines_of([entry], is_own_page=True)[0], "entry": entry})


@require_safe
@in_readers_zone
def export(request: PageRequest, extension: str) -> HttpResponseBase:
    form = AuditFilterForm(request.GET)
    if not form.is_valid():
        return HttpResponse(notice("Nothing was exported", form.problem), status=400)
    write, content_type = _EXPORTS[extension]
    return download(
        f"threadboard-audit.{extension}",
        write(form.entries(), exact=may(request.user, Permission.REVEAL)),
        content_type,
    )
