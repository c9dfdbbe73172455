"""Everything that waits for a person, across all sessions."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.runtime import bus
from dashboard.store.approvals import chains
from dashboard.store.models import ToolRequest
from dashboard.web.cards.cards import Card, cards_of
from dashboard.web.common.roles import can_decide
from dashboard.web.inbox.bulk import MAX_AT_ONCE
from dashboard.web.live.patches import Patch
from dashboard.web.live.views import Update, View, read_held, read_number

MAX_OPEN = 100
# An outcome can be corrected by a log that is read a little later.
_SETTLING_TIME = timedelta(minutes=1)


class InboxCursor(NamedTuple):
    cards: tuple[tuple[int, int], ...]
    """The number of each card that may still change, and the change of its session up to which it is current."""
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
        held = dict(cursor.cards)
        present = _requests().only("change", "state", "ended_at", "session__change").in_bulk(held)
        room = max(0, MAX_OPEN - sum(request.is_open for request in present.values()))
        unseen = [number for number in head if number not in held]
        stirred = [number for number, request in present.items() if request.session.change != held[number]]
        newest = chains.newest_changes(stirred) if stirred else {}
        changed = [number for number, change in newest.items() if change > held[number]]
        cards = self.cards(changed + unseen[:room])

        patches = [Patch(f"{part}-{number}") for number in held.keys() - present for part in ("card", "queued")]
        for card in cards:
            patches += (
                [card.header(), *card.chain_and_notes(), card.footer()]
                if card.key in held
                else [card.whole(into="cards")]
            )
            patches.append(Patch.render(f"queued-{card.key}", "inbox/queued.html", {"card": card}, into="queue"))
        behind = len(unseen[room:])
        if behind != cursor.behind:
            patches.append(Patch.render("behind", "inbox/behind.html", {"behind": behind}))

        drawn = present | {card.key: card.request for card in cards}
        return Update(patches, _cursor_of(list(drawn.values()), behind))

    def cards(self, numbers: list[int]) -> list[Card]:
        requests = _requests().defer("session__raw").filter(pk__in=numbers).order_by("opened_at", "pk")
        return cards_of(list(requests), self.can_decide, in_inbox=True)


def _requests() -> QuerySet[ToolRequest]:
    """The session's change is read with the request and before its chain, so the cursor is never ahead of a card."""
    return ToolRequest.objects.select_related("session")


def _cursor_of(requests: list[ToolRequest], behind: int) -> InboxCursor:
    """Settled cards leave the cursor, so that pages that were opened at different times come to share one."""
    lately = timezone.now() - _SETTLING_TIME
    unsettled = (request for request in requests if request.is_open or (request.ended_at or lately) > lately)
    return InboxCursor(tuple(sorted((request.pk, request.session.change) for request in unsettled)), behind)


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    view = InboxView(can_decide(request))
    waiting = view.head()
    cards = view.cards(waiting[:MAX_OPEN])
    cursor = _cursor_of([card.request for card in cards], behind=len(waiting[MAX_OPEN:]))
    context = {"cards": cards, "behind": cursor.behind, "can_decide": view.can_decide, "max_at_once": MAX_AT_ONCE}
    return render(request, "inbox/page.html", context | {"hello": view.hello(cursor)})
