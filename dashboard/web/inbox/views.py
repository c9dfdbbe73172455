"""Everything that waits for a person, across all sessions."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.actions.permissions import Permission, may
from dashboard.runtime import bus
from dashboard.store.approvals import chains
from dashboard.store.models import ToolRequest
from dashboard.web.cards.cards import Card, cards_of
from dashboard.web.inbox.forms import MAX_AT_ONCE
from dashboard.web.live import swaps
from dashboard.web.live.views import Update, View, read_held, read_number

MAX_OPEN = 100
# An outcome can be corrected by a log that is read a little later.
MAX_SETTLING_TIME = timedelta(minutes=1)


class InboxCursor(NamedTuple):
    cards: tuple[tuple[int, int], ...]
    """Each request that may still change: its primary key, and the session change that its card shows."""
    behind: int
    """How many requests wait for room on the page."""


@dataclass(frozen=True)
class InboxView(View[InboxCursor, list[int]]):
    can_decide: bool

    name = "inbox"
    pause = 0.02

    @property
    def topics(self) -> tuple[str, ...]:
        return (bus.INBOX,)

    def read_cursor(self, value: Any) -> InboxCursor:
        cards, behind = value
        return InboxCursor(read_held(cards, int), read_number(behind))

    def head(self) -> list[int]:
        return list(ToolRequest.objects.inbox().values_list("pk", flat=True))

    def since(self, cursor: InboxCursor, head: list[int]) -> Update[InboxCursor]:
        shown = dict(cursor.cards)
        stored = _requests().only("change", "state", "ended_at", "session__change").in_bulk(shown)
        free_places = max(0, MAX_OPEN - sum(request.is_open for request in stored.values()))
        new = [pk for pk in head if pk not in shown]
        in_changed_session = [pk for pk, request in stored.items() if request.session.change != shown[pk]]
        newest = chains.newest_changes(in_changed_session) if in_changed_session else {}
        changed = [pk for pk, change in newest.items() if change > shown[pk]]
        cards = self.cards(changed + new[:free_places])

        html: list[str] = [swaps.remove(f"{part}-{pk}") for pk in shown.keys() - stored for part in ("card", "queued")]
        for card in cards:
            queued = render_to_string("inbox/queued.html", {"card": card})
            # A waiting card is sent whole: the reader may have cleared it while it was closed.
            if card.key in shown and not card.is_pending:
                html += [*card.morph_changing_parts(), swaps.morph(queued)]
            else:
                html += [swaps.upsert(card.render(), into="cards"), swaps.upsert(queued, into="queue")]
        behind = len(new[free_places:])
        if behind != cursor.behind:
            html.append(swaps.morph(render_to_string("inbox/behind.html", {"behind": behind})))

        current = stored | {card.key: card.request for card in cards}
        return Update(html, _cursor_of(list(current.values()), behind))

    def cards(self, pks: list[int]) -> list[Card]:
        requests = _requests().defer("session__raw").filter(pk__in=pks).order_by("opened_at", "pk")
        return cards_of(list(requests), self.can_decide, in_inbox=True)


def _requests() -> QuerySet[ToolRequest]:
    """The session's change is read with the request and before its chain, so the cursor is never ahead of a card."""
    return ToolRequest.objects.select_related("session")


def _cursor_of(requests: list[ToolRequest], behind: int) -> InboxCursor:
    """Settled cards leave the cursor, so that pages that were opened at different times come to share one."""
    settled_before = timezone.now() - MAX_SETTLING_TIME
    unsettled = (
        request for request in requests if request.is_open or (request.ended_at or settled_before) > settled_before
    )
    return InboxCursor(tuple(sorted((request.pk, request.session.change) for request in unsettled)), behind)


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    view = InboxView(may(request.user, Permission.DECIDE))
    waiting = view.head()
    cards = view.cards(waiting[:MAX_OPEN])
    cursor = _cursor_of([card.request for card in cards], behind=len(waiting[MAX_OPEN:]))
    context = {"cards": cards, "behind": cursor.behind, "can_decide": view.can_decide, "max_at_once": MAX_AT_ONCE}
    return render(request, "inbox/page.html", context | {"subscription": view.subscription(cursor)})
