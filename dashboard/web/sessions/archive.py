"""Downloads a session, and takes uploads of saved ones."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.actions import imports
from dashboard.actions.errors import ActionError
from dashboard.store.archive import export, markdown
from dashboard.store.audit import Actor
from dashboard.store.models import Session
from dashboard.trace.fields import storable
from dashboard.web.common import roles

_CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Upload:
    name: str
    summary: str
    session: Session | None = None
    """None if the file was refused."""


@require_safe
def export_json(request: HttpRequest, session_id: str) -> StreamingHttpResponse:
    return _download(session_id, export.as_json, "json", "application/json")


@require_safe
def export_markdown(request: HttpRequest, session_id: str) -> StreamingHttpResponse:
    return _download(session_id, markdown.as_markdown, "md", "text/markdown; charset=utf-8")


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    actor = roles.approver(request, "Your role can read sessions, but not import them.")
    uploads = [_import(actor, file) for file in request.FILES.getlist("files")]
    none_chosen = request.method == "POST" and not uploads
    context = {
        "uploads": uploads,
        "none_chosen": none_chosen,
        "limit": imports.MAX_UPLOAD_BYTES,
        "limit_mib": imports.MAX_UPLOAD_BYTES // imports.MEBIBYTE,
        "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
    }
    is_refused = none_chosen or any(each.session is None for each in uploads)
    return render(request, "sessions/import.html", context, status=422 if is_refused else 200)


def _import(actor: Actor, file: UploadedFile) -> Upload:
    name = storable(file.name or "")
    try:
        imported = imports.import_file(actor, name, file, imports.MAX_UPLOAD_BYTES)
    except ActionError as refusal:
        return Upload(name, str(refusal))
    return Upload(name, imported.summary, Session.objects.defer("raw").get(pk=imported.session_id))


def _download(
    session_id: str, write: Callable[[Session], Iterator[str]], extension: str, content_type: str
) -> StreamingHttpResponse:
    """Goes through a file, so that a slow download holds neither memory nor a transaction."""
    with ExitStack() as on_failure, export.one_moment():
        session = get_object_or_404(Session, pk=session_id)
        file = on_failure.enter_context(tempfile.TemporaryFile(dir=settings.DATA_DIR))
        file.writelines(piece.encode() for piece in write(session))
        on_failure.pop_all()
    name = re.sub(r"[^A-Za-z0-9_]+", "-", session.pk)[:100].strip("-") or "session"
    disposition = content_disposition_header(True, f"{name}.{extension}")
    headers = {"Content-Length": file.tell(), "Content-Disposition": disposition}
    return StreamingHttpResponse(_chunks(file), content_type, headers=headers)


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a `FileResponse` into memory whole."""
    with file:
        file.seek(0)
        while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
            yield chunk


urlpatterns = [
    path("import/", upload, name="import"),
    path("sessions/<id:session_id>/export.json", export_json, name="export_json"),
    path("sessions/<id:session_id>/export.md", export_markdown, name="export_markdown"),
]
