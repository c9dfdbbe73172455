"""Downloads a session, and takes uploads of saved ones."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, Any

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.actions import imports
from dashboard.actions.permissions import Permission, may, require
from dashboard.store.archive import export, markdown
from dashboard.store.audit import Actor
from dashboard.store.models import Session
from dashboard.trace.fields import storable
from dashboard.web.common.downloads import download
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest

_CHUNK_BYTES = 256 * 1024


class MultipleFileInput(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(ActionForm):
    uploads = forms.Field(
        label="Saved sessions",
        widget=MultipleFileInput,
        error_messages={"required": "Choose at least one file."},
    )


@require_safe
def export_json(request: PageRequest, session_id: str) -> StreamingHttpResponse:
    write = partial(export.as_json, exact=may(request.user, Permission.REVEAL))
    return _download(session_id, write, "json", "application/json")


@require_safe
def export_markdown(request: PageRequest, session_id: str) -> StreamingHttpResponse:
    return _download(session_id, markdown.as_markdown, "md", "text/markdown; charset=utf-8")


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.IMPORT)
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.submit(request, lambda data: _import(request.actor, data["uploads"])):
        request.session["last_import"] = form.outcome  # Not in a message, which a reload would lose.
        return redirect("import_result")
    return _render_import(request, form, [])


@require_safe
def show_last_import(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.IMPORT)
    return _render_import(request, ImportForm(), request.session.get("last_import", []))


def _render_import(request: PageRequest, form: ImportForm, results: list[dict[str, Any]]) -> HttpResponse:
    sessions = Session.objects.defer("raw").in_bulk([result["session_id"] for result in results])
    context = {
        "form": form,
        "results": [(result, sessions.get(result["session_id"])) for result in results],
        "max_bytes": imports.MAX_UPLOAD_BYTES,
        "max_mib": imports.MAX_UPLOAD_BYTES // imports.MEBIBYTE,
        "max_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
    }
    return render(request, "sessions/import.html", context, status=form.status)


def _import(actor: Actor, uploads: list[UploadedFile]) -> list[dict[str, Any]]:
    files = [(storable(file.name or ""), file.open) for file in uploads]
    return [vars(outcome) for outcome in imports.import_files(actor, files, imports.MAX_UPLOAD_BYTES)]


def _download(
    session_id: str, write: Callable[[Session], Iterator[str]], extension: str, content_type: str
) -> StreamingHttpResponse:
    """Goes through a file, so that a slow download holds neither memory nor a transaction."""
    with ExitStack() as on_failure, export.read_snapshot():
        session = get_object_or_404(Session, pk=session_id)
        file = on_failure.enter_context(tempfile.TemporaryFile(dir=settings.DATA_DIR))
        file.writelines(piece.encode() for piece in write(session))
        on_failure.pop_all()
    name = re.sub(r"[^A-Za-z0-9_]+", "-", session.pk)[:100].strip("-") or "session"
    response = download(f"{name}.{extension}", _chunks(file), content_type)
    response["Content-Length"] = file.tell()
    return response


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
