"""The list of sessions, newest first. That order never changes, so rows stay where they are as they update."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard import bus
from dashboard.store.models import Session
from dashboard.trace.fields import from_stamp, storable, to_stamp
from dashboard.web.display.cast import Speaker
from dashboard.web.live.patches import Patch
from dashboard.web.live.views import Update, View, read_held

PAGE = 50


class Holding(NamedTuple):
    rows: tuple[tuple[str, int], ...]
    has_older: bool


@dataclass(frozen=True)
class Listing:
    sessions: list[Session]
    has_older: bool

    @property
    def holding(self) -> Holding:
        return Holding(tuple(sorted((session.id, session.change) for session in self.sessions)), self.has_older)


@dataclass(frozen=True)
class SessionListView(View[Holding, Listing]):
    before: str
    """The place of the last row of the page above. Anything else means the first page."""

    name = "sessions"
    pause = 0.5

    @property
    def topics(self) -> tuple[str, ...]:
        return (bus.SESSIONS,)

    def read_cursor(self, value: Any) -> Holding:
        rows, has_older = value
        return Holding(read_held(rows, str), bool(has_older))

    def head(self) -> Listing:
        sessions = Session.objects.defer("raw").order_by("-created_at", "-id")
        if place := re.fullmatch("((?:[01][0-9]|2[0-4])[0-9]{16})-(.*)", self.before, re.DOTALL):
            created_at = from_stamp(int(place[1]))
            sessions = sessions.filter(created_at__lte=created_at).exclude(created_at=created_at, id__gte=place[2])
        found = list(sessions[: PAGE + 1])
        return Listing(found[:PAGE], has_older=len(found) > PAGE)

    def since(self, cursor: Holding, head: Listing) -> Update[Holding]:
        held = dict(cursor.rows)
        patches = [Patch(_row_id(session_id)) for session_id in held.keys() - dict(head.holding.rows)]
        patches += [_row(session) for session in head.sessions if held.get(session.id) != session.change]
        if cursor != head.holding:
            patches.append(self.pager(head))
        return Update(patches, head.holding)

    def pager(self, listing: Listing) -> Patch:
        older = _place(listing.sessions[-1]) if listing.has_older else ""
        return Patch.render("pager", "sessions/pager.html", {"older": older, "is_first": not self.before})


def _place(session: Session) -> str:
    return f"{to_stamp(session.created_at):018d}-{session.id}"


def _row_id(session_id: str) -> str:
    return f"session-{quote(session_id)}"


def _row(session: Session) -> Patch:
    element = _row_id(session.id)
    context = {"id": element, "order": _place(session), "session": session, "speaker": Speaker(session.agent_name)}
    return Patch.render(element, "sessions/row.html", context, into="sessions")


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    view = SessionListView(before=storable(request.GET.get("before", "")))
    listing = view.head()
    context = {
        "rows": [_row(session) for session in listing.sessions],
        "pager": view.pager(listing),
        "hello": view.hello(listing.holding),
    }
    return render(request, "sessions/page.html", context)
