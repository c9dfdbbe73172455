"""The list of sessions, and its search box.

The socket brings rows and their order apart, so that the page can put off a new order while someone points at a row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote

from django.http import HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRedirect

from dashboard.actions.permissions import Permission, may
from dashboard.runtime import bus
from dashboard.store import search
from dashboard.store.attention.queries import needing_attention
from dashboard.store.models import Session
from dashboard.store.sessions import listing
from dashboard.store.sessions.latest import latest_of
from dashboard.trace.activity import Latest, activity
from dashboard.trace.status import State
from dashboard.web.common.participants import Speaker
from dashboard.web.common.request import PageRequest, in_readers_zone
from dashboard.web.live import swaps
from dashboard.web.live.views import Update, View, read_held, read_text
from dashboard.web.sessions.forms import SessionFilterForm, format_cursor

PAGE_SIZE = 50
SEARCH_PAGE_SIZE = 20
MAX_SNIPPETS = 2


class SessionListCursor(NamedTuple):
    rows: tuple[tuple[str, int], ...]
    order: tuple[str, ...]
    next_page: str
    needing_attention: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    sessions: list[Session]
    next_page: str = ""

    @classmethod
    def of(cls, selection: listing.Selection) -> "Listing":
        sessions, last = listing.page(selection, SEARCH_PAGE_SIZE if selection.query.parts else PAGE_SIZE)
        return cls(sessions, format_cursor(last) if last else "")

    @cached_property
    def needing_attention(self) -> set[str]:
        return needing_attention([session.id for session in self.sessions])

    @property
    def cursor(self) -> SessionListCursor:
        rows = tuple(sorted((session.id, session.change) for session in self.sessions))
        order = tuple(session.id for session in self.sessions)
        return SessionListCursor(rows, order, self.next_page, tuple(sorted(self.needing_attention)))


@dataclass(frozen=True)
class SessionListView(View[SessionListCursor, Listing | None]):
    address: str
    """The page's query string."""

    name = "sessions"
    pause = 0.5
    topics = (bus.SESSIONS, bus.ATTENTION)

    @property
    def form(self) -> SessionFilterForm:
        return SessionFilterForm.at(self.address)

    def read_cursor(self, value: Any) -> SessionListCursor:
        _ = self.form  # Refuses a bad address now, not in the feed.
        rows, order, next_page, marked = value
        order, marked = tuple(map(read_text, order)), tuple(map(read_text, marked))
        return SessionListCursor(read_held(rows, str), order, read_text(next_page), marked)

    def head(self) -> Listing | None:
        """A search is not run again at each change: its rows stay, and only they update."""
        selection = self.form.selection()
        return None if selection.query.parts else Listing.of(selection)

    def since(self, cursor: SessionListCursor, head: Listing | None) -> Update[SessionListCursor]:
        held = dict(cursor.rows)
        if head is None:
            found = listing.by_id(held)
            head = Listing([found[key] for key in cursor.order if key in found], cursor.next_page)
        remarked = head.needing_attention ^ set(cursor.needing_attention)
        changed = [each for each in head.sessions if held.get(each.id) != each.change or each.id in remarked]
        rows = _rows(changed, head.needing_attention)
        changes = [swaps.upsert(row, into="arrivals") for row in rows]
        latest = head.cursor
        if (cursor.order, cursor.next_page) != (latest.order, latest.next_page):
            changes.append(swaps.morph(_pager(self.form, head)))
        return Update(changes, latest)


def _pager(form: SessionFilterForm, shown: Listing) -> str:
    """Also carries the order of the rows."""
    context = {
        "order": " ".join(_row_id(session.id) for session in shown.sessions),
        "first": f"?{form.address_with(before='')}" if "before" in form.given else "",
        "next": f"?{form.address_with(before=shown.next_page)}" if shown.next_page else "",
    }
    return render_to_string("sessions/pager.html", context)


def _row_id(session_id: str) -> str:
    return f"session-{quote(session_id)}"


def _rows(sessions: list[Session], marked: set[str]) -> list[str]:
    latest = latest_of([session.id for session in sessions]) if sessions else {}
    return [_row(session, latest.get(session.id, Latest()), session.id in marked) for session in sessions]


def _row(session: Session, latest: Latest, needs_attention: bool) -> str:
    state = State(session.state)
    context = {
        "id": _row_id(session.id),
        "session": session,
        "state": state,
        "needs_attention": needs_attention,
        "speaker": Speaker(session.agent_name),
        "activity": activity(state, latest, session.agent_name),
    }
    return render_to_string("sessions/row.html", context)


@require_safe
@in_readers_zone
def show(request: PageRequest) -> HttpResponse:
    form = SessionFilterForm(request.GET)
    given = form.given
    if request.htmx:  # The filters were sent. Go to an address without the blank ones, short enough to share.
        return HttpResponseClientRedirect(reverse("sessions", query=given))
    context: dict[str, Any] = {
        "form": form,
        "given": given,
        "is_narrowed": bool(given.keys() - {"sort"}),
        "states": form.state_options(),
        "agents": listing.agent_names(),
        "can_import": may(request.user, Permission.IMPORT),
    }
    if not form.is_valid():
        return render(request, "sessions/page.html", context | {"problem": form.problem}, status=400)
    selection = form.selection()
    view = SessionListView(form.address)
    shown = Listing.of(selection)
    results = search.Results.of(selection.query, shown.sessions, MAX_SNIPPETS) if selection.query.parts else None
    context |= {
        "selection": selection,
        "results": results,
        "rows": [
            (row, session, results and results.hits[session.id])
            for row, session in zip(_rows(shown.sessions, shown.needing_attention), shown.sessions, strict=True)
        ],
        "pager": _pager(form, shown),
        "subscription": view.subscription(shown.cursor),
    }
    return render(request, "sessions/page.html", context)
