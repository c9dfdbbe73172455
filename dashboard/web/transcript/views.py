"""One session: the transcript of all its threads or of one, as a page, as a part of that page, and live."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from dashboard.store.models import Event
from dashboard.store.sessions import matching
from dashboard.store.sessions.transcript import Place, TranscriptFilter, Window
from dashboard.trace.fields import Json, encode, storable
from dashboard.web.common.lookup import session_or_404
from dashboard.web.common.participants import Participants
from dashboard.web.common.roles import can_decide
from dashboard.web.live.patches import Patch, patch_response, wants_patches
from dashboard.web.steering import composer
from dashboard.web.text.escaping import spell_out
from dashboard.web.transcript.live import Header, TraceView
from dashboard.web.transcript.rows import Rows, row_id

Context = dict[str, Any]


@dataclass(frozen=True)
class Reading:
    """What an address asks to read: which threads, through which row_filter, looking for what, and at which event."""

    participants: Participants
    view: TraceView
    find: str = ""
    event_id: str = ""

    def query(self, **more: object) -> str:
        values = {"show": self.view.show, "find": self.find, **more}
        return "?" + urlencode({name: value for name, value in values.items() if value})

    @property
    def address(self) -> str:
        view = self.view
        page = (
            self.participants.speaker(view.thread_id).url
            if view.thread_id
            else reverse("session", args=[view.session_id])
        )
        query = self.query(event=self.event_id)
        return page if query == "?" else page + query

    def widened_to(self, event: Event) -> "Reading":
        """Gives up the thread or the row_filter if it hides the event. A routine event is shown among the others."""
        view, transcript = self.view, self.view.transcript(self.participants)
        if transcript.thread_ids is not None and event.thread_id not in transcript.thread_ids:
            view = replace(view, thread_id="")
        if view.show and not view.transcript(self.participants).shows(event):
            view = replace(view, show=TranscriptFilter.ACTIVITY)
        return replace(self, view=view)

    @cached_property
    def matches(self) -> list[matching.Match]:
        is_wanted = 0 < len(self.find) <= matching.MAX_FIND_LENGTH
        return matching.matches(self.view.transcript(self.participants), self.find) if is_wanted else []

    def steps(self, target: Event | None) -> Context:
        """Where the target stands among the matches. Stepping wraps round at both ends."""
        context: Context = {"find": self.find, "show": self.view.show, "count": len(self.matches)}
        if matches := self.matches:
            index = bisect_left(matches, Place.of(target), key=lambda match: match.place) if target else 0
            is_match = target is not None and index < len(matches) and matches[index].event_id == target.event_id
            context |= {
                "number": index + 1 if is_match else 0,
                "previous": self.query(event=matches[index - 1].event_id),
                "next": self.query(event=matches[(index + is_match) % len(matches)].event_id),
            }
        return context

    def edges(self, window: Window) -> Context:
        return {
            "window": window,
            "earlier_url": self.query(before=window.earlier),
            "later_url": self.query(after=window.later),
            "newest_url": self.query(find=""),
        }

    def draw(self, window: Window, *, keep_cards: bool = False) -> list[Patch]:
        rows = Rows(self.participants, self.view.can_decide, keep_cards=keep_cards)
        return [rows.patch(entry) for entry in window.entries]

    def notice(self, target: Event | None) -> str:
        if len(self.find) > matching.MAX_FIND_LENGTH:
            return f"Find takes at most {matching.MAX_FIND_LENGTH} characters."
        return "The linked event is not stored in this trace." if self.event_id and not target else ""

    def picker(self) -> Context:
        participants, view = self.participants, self.view
        return {
            "speaker": participants.speaker(view.thread_id) if view.thread_id else None,
            "threads": [
                view.thread_link(participants, each)
                for each in sorted(participants.threads, key=lambda each: each.is_child)
            ],
        }

    def opening(self, target: Event | None) -> Json:
        """What the page's script needs to know of the rows that it is given."""
        session, view = self.participants.session, self.view
        names = [self.participants.speaker(view.thread_id).name, session.name] if view.thread_id else [session.name]
        return {
            "address": self.address,
            "title": spell_out(" · ".join(names)),
            "hello": view.hello(session.change),
            "threads": view.transcript(self.participants).thread_ids,
            "target": target and row_id(target),
            "eventId": target and (self.event_id or target.event_id),
        }


@require_safe
@vary_on_headers("HX-Request")
def show(request: HttpRequest, session_id: str, thread_id: str = "") -> HttpResponse:
    # Read before the events, so that whatever changes meanwhile is past the page's cursor.
    session = session_or_404(session_id)
    participants = Participants.of(session)
    row_filter = request.GET.get("show", "")
    if row_filter not in tuple(TranscriptFilter) or (
        thread_id and all(thread.thread_id != thread_id for thread in participants.threads)
    ):
        raise Http404
    view = TraceView(session.id, thread_id, can_decide(request), row_filter)
    asked = Reading(participants, view, request.GET.get("find", ""), storable(request.GET.get("event", "")))
    target = view.transcript(participants).opener(asked.event_id) if asked.event_id else None
    if wants_patches(request) and (part := _part(request, asked, target)):
        return part

    reading = asked.widened_to(target) if target else asked
    if reading != asked and not wants_patches(request):
        return redirect(reading.address)
    transcript = reading.view.transcript(participants)
    before, after = (Place.parse(request.GET.get(name, "")) for name in ("before", "after"))
    if not (reading.event_id or before or after) and reading.matches:
        target = transcript.opener(reading.matches[0].event_id)
    window = transcript.around(target) if target else transcript.after(after) if after else transcript.before(before)

    context = reading.steps(target) | reading.edges(window)
    context |= {
        "session": session,
        "notice": reading.notice(target),
        "filters": [(each, reading.query(show=each)) for each in TranscriptFilter],
    }
    opening, rows = reading.opening(target), reading.draw(window)
    if wants_patches(request):
        patches = _parts(context, "earlier", "later", "filters", "matches", "notice", "empty")
        if reading.view.thread_id != thread_id or "picker" in request.GET:
            patches += _parts(context | reading.picker(), "picker")
        return JsonResponse({"patches": [patch.as_json() for patch in patches + rows], "opening": opening})

    context |= reading.picker() | {
        "participants": participants,
        "thread_id": thread_id,
        "header": Header.of(participants).patch(),
        "rows": rows,
        "steering": composer.context_of(request, participants) if view.can_decide else None,
        "max_find_length": matching.MAX_FIND_LENGTH,
        "title": opening["title"],
        "hello": opening["hello"],
        "opening": encode(opening),
    }
    return render(request, "transcript/page.html", context)


def _part(request: HttpRequest, reading: Reading, target: Event | None) -> HttpResponse | None:
    """What an open page asks for without going anywhere: a recount, one more page, or its rows afresh."""
    transcript = reading.view.transcript(reading.participants)
    if "recount" in request.GET:
        return patch_response(_parts(reading.steps(target), "matches"))
    if "afresh" in request.GET:
        anchor = transcript.opener(storable(request.GET["afresh"])) if request.GET["afresh"] else None
        window, edges = transcript.around(anchor) if anchor else transcript.before(), ["earlier", "later"]
    elif place := Place.parse(request.GET.get("before", "")):
        window, edges = transcript.before(place), ["earlier"]
    elif place := Place.parse(request.GET.get("after", "")):
        window, edges = transcript.after(place), ["later"]
    else:
        return None
    rows = reading.draw(window, keep_cards="cards" in request.GET)
    return patch_response(_parts(reading.edges(window), *edges) + rows)


def _parts(context: Context, *names: str) -> list[Patch]:
    return [Patch.render(name, f"transcript/{name}.html", context) for name in names]
