from dataclasses import replace
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from dashboard.store.models import Event, Session
from dashboard.store.models.sessions import MissingPages
from dashboard.store.summary.files import files_of, texts_of
from dashboard.store.summary.session import summary_of
from dashboard.trace.fields import mapping
from dashboard.trace.status import AT_WORK, State
from dashboard.web.common.filters import is_on
from dashboard.web.common.lookup import session_or_404
from dashboard.web.common.participants import Participants
from dashboard.web.live import swaps
from dashboard.web.text.diff import render_diff
from dashboard.web.text.highlight import language_of_file
from dashboard.web.text.markdown import render_markdown

MAX_LISTED_AT_FIRST = 25
MAX_DIFF_LENGTH = 100_000
DIFFS_PER_PAGE = 10


def has_stopped(session: Session) -> bool:
    """An idle session has not begun, unless it was imported in mid-run."""
    return (
        bool(session.event_count) and session.state not in AT_WORK and (session.state != State.IDLE or session.imported)
    )


def draw_summary(participants: Participants, *, is_whole: bool = False) -> SafeString:
    summary = summary_of(participants.session)
    limit = None if is_whole else MAX_LISTED_AT_FIRST
    delegations, files = summary.delegations[:limit], summary.files[:limit]
    context: dict[str, Any] = {
        "session": participants.session,
        "summary": summary,
        "version": _version(participants.session),
        "is_whole": is_whole,
        # The page's header already tells of missing pages.
        "gaps": [gap for gap in summary.gaps if gap not in MissingPages.labels],
        "answer": summary.answer and render_markdown(summary.answer.text),
        "delegations": [(each, participants.speaker(each.thread.thread_id)) for each in delegations],
        "more_delegations": len(summary.delegations) - len(delegations),
        "files": files,
        "more_files": len(summary.files) - len(files),
        "first_error_speaker": summary.first_error and participants.speaker(summary.first_error.thread_id),
    }
    return render_to_string("summary/summary.html", context)


@require_safe
def show(request: HttpRequest, session_id: str) -> HttpResponse:
    """Draws the summary again, unless `version` says that the page has the current one."""
    session = session_or_404(session_id)
    if request.GET.get("version") == _version(session):
        return HttpResponse(status=204)
    return HttpResponse(swaps.morph(draw_summary(Participants.of(session), is_whole=is_on(request.GET.get("whole")))))


@require_safe
def show_diffs(request: HttpRequest, session_id: str, number: int) -> HttpResponse:
    """The changes to one file, from the call with this primary key on."""
    session = session_or_404(session_id)
    files, _ = files_of(session)
    file = next((file for file in files if number in file.calls), None)
    if file is None:
        raise Http404
    rest = file.calls[file.calls.index(number) :]
    calls = replace(file, calls=rest[:DIFFS_PER_PAGE]).events()
    changes = [(call, _diff(call, file.path)) for call in calls]
    context = {"session": session, "changes": changes, "rest": rest[DIFFS_PER_PAGE:], "last": rest[-1]}
    return render(request, "summary/diffs.html", context)


def _version(session: Session) -> str:
    """The end of a log's reading does not raise the change number."""
    return f"{session.change}-{session.backlog}"


def _diff(call: Event, path: str) -> SafeString | None:
    if len(call.raw) > MAX_DIFF_LENGTH:
        return None
    old, new = texts_of(mapping(call.data.get("input")))
    return render_diff(old.removesuffix("\n"), new.removesuffix("\n"), language_of_file(path))
