"""A session's page. For htmx, the same address gives only the parts that change, as out-of-band swaps."""

import time
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import push_url, replace_url

from dashboard.actions.permissions import Permission, may
from dashboard.store.models import Event
from dashboard.store.sessions import matching
from dashboard.store.sessions.errors import errors_of
from dashboard.store.sessions.transcript import EventKey, Transcript, TranscriptFilter, Window
from dashboard.trace.fields import encode
from dashboard.trace.status import Status
from dashboard.web.attention.live import AttentionView
from dashboard.web.common.lookup import session_or_404
from dashboard.web.common.participants import Participants
from dashboard.web.common.request import PageRequest
from dashboard.web.live import swaps
from dashboard.web.steering import composer
from dashboard.web.summary.views import draw_summary, has_stopped
from dashboard.web.text.escaping import spell_out
from dashboard.web.transcript import inspector, previews
from dashboard.web.transcript.live import Header, TraceView
from dashboard.web.transcript.row_layout import row_id
from dashboard.web.transcript.rows import Rows

MIN_RECOUNT_SECONDS = 2
_SELECTION_PARTS = ("rows", "earlier", "later", "picker", "filters", "matches", "notice", "empty", "loaded")

Context = dict[str, Any]


@dataclass(frozen=True)
class Selection:
    """What an address asks for: a thread and a filter (both in `view`), a text to find, and an event to open at."""

    participants: Participants
    view: TraceView
    find: str = ""
    event_id: str = ""

    @property
    def transcript(self) -> Transcript:
        return self.view.transcript(self.participants)

    def parameters(self, **more: object) -> Context:
        return {name: value for name, value in {"show": self.view.show, "find": self.find, **more}.items() if value}

    def query(self, **more: object) -> str:
        return "?" + urlencode(self.parameters(**more))

    @property
    def address(self) -> str:
        session_id, thread_id = self.view.session_id, self.view.thread_id
        page = self.participants.speaker(thread_id).url if thread_id else reverse("session", args=[session_id])
        return page + self.query(event=self.event_id).removesuffix("?")

    def widened_to(self, event: Event) -> "Selection":
        """Drops the thread or the filter, if it hides the event."""
        view, thread_ids = self.view, self.transcript.thread_ids
        if thread_ids is not None and event.thread_id not in thread_ids:
            view = replace(view, thread_id="")
        if view.show and not view.transcript(self.participants).shows(event):
            view = replace(view, show=TranscriptFilter.ACTIVITY)
        return replace(self, view=view)

    @cached_property
    def search(self) -> tuple[list[matching.Match], float]:
        """The matches, and the seconds that it took to find them."""
        began = time.monotonic()
        is_wanted = 0 < len(self.find) <= matching.MAX_FIND_LENGTH
        return matching.matches(self.transcript, self.find) if is_wanted else [], time.monotonic() - began


@require_safe
@vary_on_headers("HX-Request")
def show(request: PageRequest, session_id: str, thread_id: str = "") -> HttpResponse:
    # Read before the events, so that whatever changes meanwhile is past the page's cursor.
    session = session_or_404(session_id)
    participants = Participants.of(session)
    row_filter = request.GET.get("show", "")
    is_known_thread = not thread_id or any(thread.thread_id == thread_id for thread in participants.threads)
    if row_filter not in tuple(TranscriptFilter) or not is_known_thread:
        raise Http404
    view = TraceView(session.id, thread_id, may(request.user, Permission.DECIDE), row_filter)
    asked = Selection(participants, view, request.GET.get("find", ""), request.GET.get("event", ""))
    target = asked.transcript.opener(asked.event_id) if asked.event_id else None
    before, after = (EventKey.parse(request.GET.get(name, "")) for name in ("before", "after"))

    if request.htmx:
        if "recount" in request.GET:
            is_current = request.GET["recount"] == str(session.change)
            return HttpResponse(status=204) if is_current else _parts(_matches_context(asked, target), "matches")
        if "redraw" in request.GET:
            window = asked.transcript.around(target) if target else asked.transcript.before()
            context = _rows_context(asked, window, keep_cards=request.GET["redraw"] == "cards")
            return _parts(context | {"opens_at_end": target is None}, "earlier", "later", "rows", "loaded")
        if before or after:
            context = _rows_context(asked, asked.transcript.after(after) if after else asked.transcript.before(before))
            response = _parts(context, "later" if after else "earlier", "loaded")
            response.writelines(swaps.upsert(row, into="trace") for row in context["rows"])
            return response

    selection = asked.widened_to(target) if target else asked
    if selection != asked and not request.htmx:
        return redirect(selection.address)
    transcript, (matches, _) = selection.transcript, selection.search
    if matches and not (selection.event_id or before or after):
        target = transcript.opener(matches[0].event_id)
    window = transcript.around(target) if target else transcript.after(after) if after else transcript.before(before)
    context = _rows_context(selection, window) | _matches_context(selection, target) | _page_context(selection, target)
    is_unnarrowed = not (thread_id or row_filter or asked.find or asked.event_id or before or after)
    shows_summary = not request.htmx and is_unnarrowed and ("summary" in request.GET or has_stopped(session))
    if not shows_summary:
        waiting = (entry.event for entry in window.entries if entry.requests and entry.requests[-1].is_open)
        if opening := target or next(waiting, None):
            context["opening_row"] = row_id(opening)
        context["opens_at_end"] = request.htmx or window.earlier or session.status == Status.RUNNING
    if request.htmx:
        response = _parts(context, *_SELECTION_PARTS)
        response.write(swaps.remove("summary"))
        response.write("" if selection.view.shows_previews else previews.remove_all())
        response.write(format_html("<title>{} · Threadboard</title>", context["title"]))
        # Back returns to the last thread, filter or search, and skips the events visited within it.
        is_same_selection = asked.event_id and selection == asked
        return (replace_url if is_same_selection else push_url)(response, selection.address)

    context |= {
        "header": Header.of(participants).draw(),
        "summary": draw_summary(participants) if shows_summary else "",
        "steering": composer.context_of(request, participants) if view.can_decide else None,
        "can_add_notes": may(request.user, Permission.ADD_NOTES),
        "tabs": inspector.TABS,
        "max_find_length": matching.MAX_FIND_LENGTH,
    }
    context |= AttentionView(view.can_decide, session.id).page_context(request)
    return render(request, "transcript/page.html", context)


@require_safe
def open_first_error(request: PageRequest, session_id: str) -> HttpResponse:
    event_id = errors_of(session_or_404(session_id).pk).values_list("event_id", flat=True).first()
    return redirect(reverse("session", args=[session_id], query={"event": event_id} if event_id else None))


def _parts(context: Context, *names: str) -> HttpResponse:
    return HttpResponse(swaps.morph(render_to_string(f"transcript/{name}.html", context)) for name in names)


def _rows_context(selection: Selection, window: Window, *, keep_cards: bool = False) -> Context:
    rows = Rows(selection.participants, selection.view.can_decide, keep_cards=keep_cards)
    return {
        "rows": [rows.draw(entry) for entry in window.entries],
        "notes": rows.notes,
        "window": window,
        "rows_url": selection.query(),
        "earlier_url": selection.query(before=window.earlier),
        "later_url": selection.query(after=window.later),
        "newest_url": selection.query(find=""),
        "subscription": selection.view.subscription(selection.participants.session.change),
        "parameters": encode(selection.parameters()),
    }


def _matches_context(selection: Selection, target: Event | None) -> Context:
    """The count, the target's number among the matches, and the links to its neighbours, which wrap round."""
    matches, seconds = selection.search
    change = str(selection.participants.session.change)
    context: Context = {
        "find": selection.find,
        "show": selection.view.show,
        "count": len(matches),
        "recount_url": selection.query(event=target and target.event_id, recount=change),
        # A count reads the whole transcript, so a slow one is repeated less often.
        "recount_seconds": max(MIN_RECOUNT_SECONDS, round(10 * seconds)),
    }
    if matches:
        index = bisect_left(matches, EventKey.of(target), key=lambda match: match.place) if target else 0
        is_match = target is not None and index < len(matches) and matches[index].event_id == target.event_id
        context |= {
            "number": index + 1 if is_match else 0,
            "previous": selection.query(event=matches[index - 1].event_id),
            "next": selection.query(event=matches[(index + is_match) % len(matches)].event_id),
        }
    return context


def _page_context(selection: Selection, target: Event | None) -> Context:
    participants, view, session = selection.participants, selection.view, selection.participants.session
    speaker = participants.speaker(view.thread_id) if view.thread_id else None
    event_id = selection.event_id or (target.event_id if target else "")
    threads = sorted(participants.threads, key=lambda thread: thread.is_child)
    return {
        "session": session,
        "thread_id": view.thread_id,
        "speaker": speaker,
        "threads": [view.thread_link(participants, thread) for thread in threads],
        "filters": [(each, selection.query(show=each)) for each in TranscriptFilter],
        "notice": _notice(selection, target),
        "title": spell_out(f"{speaker.name} · {session.name}" if speaker else session.name),
        "event_id": event_id,
        "selected_event_id": event_id if target else "",
    }


def _notice(selection: Selection, target: Event | None) -> str:
    if len(selection.find) > matching.MAX_FIND_LENGTH:
        return f"Find takes at most {matching.MAX_FIND_LENGTH} characters."
    return "The linked event is not stored in this trace." if selection.event_id and not target else ""
