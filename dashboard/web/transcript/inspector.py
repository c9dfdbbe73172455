"""The tabs beside a session's transcript. Each is a fragment, fetched only while it is in view."""

import time
from collections.abc import AsyncGenerator
from pathlib import PureWindowsPath

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict, StreamingHttpResponse
from django.shortcuts import aget_object_or_404, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET, require_safe

from dashboard.actions.permissions import Permission, may, require
from dashboard.actions.remote import gateway
from dashboard.store.models import Session
from dashboard.store.sessions.errors import errors_of
from dashboard.store.statistics.spending import CostSample, cost_history
from dashboard.store.statistics.tokens import Tokens, reported_tokens
from dashboard.store.statistics.tools import tools_in_session
from dashboard.trace.fields import dollars
from dashboard.upstream.errors import ApiError
from dashboard.upstream.routes.files import OutputFile, find_file, list_files
from dashboard.web.common.error_pages import notice
from dashboard.web.common.lookup import session_or_404
from dashboard.web.common.participants import Participants
from dashboard.web.reports.charts import Chart, line_chart
from dashboard.web.templatetags.figures import span
from dashboard.web.text.escaping import as_json, spell_out
from dashboard.web.transcript.profiles import profiles_of

MAX_JSON_LENGTH = 20_000
"""Characters of one event."""
MAX_LISTED_SAMPLES = 50
MAX_POLL_SECONDS = 30

Context = dict[str, object]


@require_safe
def show(request: HttpRequest, session_id: str, tab: str) -> HttpResponse:
    session, began = session_or_404(session_id), time.monotonic()
    context = TABS[tab](session, request.GET)
    # Each listing of files spends one of the API's reads, and a slow tab must not keep the server busy.
    seconds = max(15 if tab == "files" else 2, round(10 * (time.monotonic() - began)))
    context |= {"session": session, "tab": tab, "tab_url": request.path, "poll_seconds": min(seconds, MAX_POLL_SECONDS)}
    context["can_download"] = may(request.user, Permission.DOWNLOAD)
    context["tab_template"] = f"transcript/inspector/{tab}.html"
    return render(request, "transcript/inspector/content.html", context)


def _event(session: Session, query: QueryDict) -> Context:
    wanted = query.get("event", "")
    shown = sorted(session.events.filter(event_id=wanted), key=lambda copy: copy.is_copy)[:1]
    if shown and shown[0].call_id:
        related = (each for each in session.events.filter(call_id=shown[0].call_id) if not each.is_copy)
        shown = sorted(related, key=lambda each: (each.position, each.pk))
    texts = ((each, as_json(each.data)) for each in shown)
    records = [(each, text[:MAX_JSON_LENGTH], max(0, len(text) - MAX_JSON_LENGTH)) for each, text in texts]
    return {"wanted": wanted, "records": records}


def _thread(session: Session, query: QueryDict) -> Context:
    profiles = profiles_of(session)
    wanted = query.get("thread", "")
    profile = next((profile for profile in profiles if wanted in profile.event_threads), None)
    return {"profile": profile}


def _tools(session: Session, query: QueryDict) -> Context:
    participants = Participants.of(session)
    only = next((each for each in participants.threads if each.thread_id == query.get("only")), None)
    thread_ids = {only.key, only.thread_id} if only else None
    tools = tools_in_session(session, thread_ids)
    return {
        "speaker": only and participants.speaker(only.thread_id),
        "tools": tools,
        "errors": errors_of(session.pk).filter(thread_id__in=thread_ids).count() if thread_ids else session.error_count,
        "failed_calls": sum(len(tool.failed_calls) for tool in tools),
    }


def _cost(session: Session, query: QueryDict) -> Context:
    profiles, samples = profiles_of(session), cost_history(session)
    return {
        "budget_used": session.cost_cents / session.budget_cents if session.budget_cents else None,
        "chart": _cost_chart(session, samples) if samples else None,
        "samples": samples[::-1][:MAX_LISTED_SAMPLES],
        "has_older_samples": len(samples) > MAX_LISTED_SAMPLES,
        "profiles": profiles,
        "tokens": Tokens.fullest(reported_tokens(session), Tokens.added(profile.tokens for profile in profiles)),
    }


def _cost_chart(session: Session, samples: list[CostSample]) -> Chart:
    points = [(max(0, (sample.at - session.created_at).total_seconds()), sample.cents) for sample in samples]
    budget = session.budget_cents
    limit = None if budget is None else (budget, f"Budget {dollars(budget)}")
    description = f"Cost rose to {dollars(samples[-1].cents)} in {span(points[-1][0])}"
    return line_chart(description, points, span, dollars, limit)


def _files(session: Session, query: QueryDict) -> Context:
    context: Context = {"absence": _why_no_files(session)}
    if not context["absence"]:
        try:
            listed = gateway.call(lambda client: list_files(client, session.id, gateway.person_priority))
            context["files"], context["has_more"] = listed
        except ApiError as error:
            if error.status == 404:
                context["absence"] = "The API keeps no output files here. Self-hosted workers keep them on their disks."
            else:
                context["problem"] = str(error)
    return context


@require_GET
async def download(request: HttpRequest, session_id: str, file_id: str) -> HttpResponseBase:
    require(await request.auser(), Permission.DOWNLOAD)  # A file can hold credentials, and is not masked.
    session = await aget_object_or_404(Session.objects.defer("raw"), pk=session_id)
    if absence := _why_no_files(session):
        return _not_downloaded(absence, 404)
    try:
        async with gateway.connected() as client:
            file = await find_file(client, session.id, file_id, gateway.person_priority)
        if file is None:
            raise Http404
        content = _content(file)
        await anext(content)
    except ApiError as error:
        return _not_downloaded(str(error), 404 if error.status == 404 else 502)
    # The Windows flavour drops folders written with either slash.
    name = PureWindowsPath(spell_out(file.name)).name.strip(". ") or "download"
    headers = {"Content-Disposition": content_disposition_header(True, name), "X-Content-Type-Options": "nosniff"}
    return StreamingHttpResponse(content, content_type="application/octet-stream", headers=headers)


async def _content(file: OutputFile) -> AsyncGenerator[bytes, None]:
    """Starts with an empty chunk once the API has agreed, so that a refusal comes before our headers."""
    async with gateway.connected() as client, client.download(file.content_route, gateway.person_priority) as chunks:
        yield b""
        async for chunk in chunks:
            yield chunk


def _why_no_files(session: Session) -> str:
    if session.imported:
        return "This session was imported, and an import holds no output files."
    if session.deleted_at:
        return "This session was deleted at the API. Threadboard keeps its events, but no copy of its files."
    return ""


def _not_downloaded(reason: str, status: int) -> HttpResponse:
    return HttpResponse(notice("The file could not be downloaded", reason), status=status)


TABS = {"event": _event, "thread": _thread, "tools": _tools, "cost": _cost, "files": _files}
