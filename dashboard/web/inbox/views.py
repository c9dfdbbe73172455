"""Everything that waits for a person, across all sessions."""

import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from dashboard.actions.permissions import Permission, may
from dashboard.runtime import bus
from dashboard.store.approvals import chains
from dashboard.store.long_json import defer_long
from dashboard.store.models import Rule, ToolRequest
from dashboard.web.attention.live import AttentionView
from dashboard.web.cards.cards import Card, cards_of
from dashboard.web.inbox.forms import MAX_AT_ONCE, InboxFilterForm
from dashboard.web.inbox.listing import Listing
from dashboard.web.live import swaps
from dashboard.web.live.views import Update, View, read_held, read_number

MAX_OPEN = 100
# An outcome can be corrected by a log that is read a little later.
MAX_SETTLING_TIME = timedelta(minutes=1)
_OVERVIEW_PARTS = "queue", "controls", "filters", "narrowed", "behind"


class InboxCursor(NamedTuple):
    cards: tuple[tuple[int, int], ...]
    """Each request that may still change: its primary key, and the session change that its card shows."""
    checksum: int
    """Of what the queue, the filters and the counts were drawn from."""
    identical: tuple[tuple[int, int], ...] = ()
    """Each card that says how many calls are identical to it, with that number."""


@dataclass(frozen=True)
class InboxView(View[InboxCursor, Listing]):
    can_decide: bool
    address: str = ""
    """The page's query string."""

    name = "inbox"
    pause = 0.02
    topics = (bus.INBOX,)

    @cached_property
    def form(self) -> InboxFilterForm:
        return InboxFilterForm.at(self.address)

    def read_cursor(self, value: Any) -> InboxCursor:
        _ = self.form  # Refuses a bad address now, not in the feed.
        cards, checksum, identical = value
        return InboxCursor(read_held(cards, int), read_number(checksum), read_held(identical, int))

    def head(self) -> Listing:
        return Listing.read(self.form)

    def since(self, cursor: InboxCursor, head: Listing) -> Update[InboxCursor]:
        shown = dict(cursor.cards)
        stored = _requests().only("change", "state", "ended_at", "session__change").in_bulk(shown)
        free_places = max(0, MAX_OPEN - sum(request.is_open for request in stored.values()))
        new = [call.pk for call in head.matching if call.pk not in shown]
        in_changed_session = [pk for pk, request in stored.items() if request.session.change != shown[pk]]
        newest = chains.newest_changes(in_changed_session) if in_changed_session else {}
        changed = [pk for pk, change in newest.items() if change > shown[pk]]
        cards = self.cards(changed + new[:free_places])
        current = stored | {pk: card.request for pk, card in cards.items()}
        latest = _cursor_of(head, current.values())

        html: list[str] = [swaps.remove(f"item-{pk}") for pk in shown.keys() - stored]
        # A waiting card is sent whole: the reader may have cleared it while it was closed.
        whole = {pk: card for pk, card in cards.items() if pk not in shown or card.is_pending}
        html += [swap for pk in cards if pk not in whole for swap in cards[pk].opened().morph_changing_parts()]
        html += [swaps.upsert(item, into="cards") for item in self.items(head, whole)]
        recounted = {pk for pk, _ in set(cursor.identical) ^ set(latest.identical)}
        html += [swaps.morph(self._identical_link(head, pk)) for pk in recounted - whole.keys()]
        if latest.checksum != cursor.checksum:
            context = self.overview(head, current)
            html += [swaps.morph(render_to_string(f"inbox/{part}.html", context)) for part in _OVERVIEW_PARTS]
        return Update(html, latest)

    def cards(self, pks: list[int]) -> dict[int, Card]:
        requests = defer_long(_requests().defer("session__raw").filter(pk__in=pks))
        return {card.key: card for card in cards_of(list(requests), self.can_decide, in_inbox=True)}

    def items(self, listing: Listing, cards: dict[int, Card], csrf_token: str = "") -> Iterator[SafeString]:
        """The cards in order, under their groups' headings. An open page adds each at the end of its group."""
        unlisted = dict(cards)
        for group in listing.groups(cards):
            if listing.grouping:
                context = {"listing": listing, "group": group, "can_decide": self.can_decide}
                yield render_to_string("inbox/group.html", context)
            for call in (call for same in group.sets for call in same):
                yield self._item(listing, unlisted.pop(call.pk), group.order, csrf_token)
        # A request can begin to wait again after the listing was read.
        yield from (self._item(listing, card, "", csrf_token) for card in unlisted.values())

    def overview(self, listing: Listing, shown: Collection[int]) -> dict[str, Any]:
        """The context of the parts around the cards."""
        behind = [call for call in listing.matching if call.pk not in shown]
        return {
            "listing": listing,
            "can_decide": self.can_decide,
            "queue": listing.queue(shown),
            "behind": len(behind),
            "next_url": listing.url(start="{}-{}".format(*behind[0].position)) if behind else "",
        }

    def _item(self, listing: Listing, card: Card, order: str, csrf_token: str) -> SafeString:
        context = {"card": card.opened(), "order": order, "identical_link": self._identical_link(listing, card.key)}
        return render_to_string("inbox/item.html", context | {"csrf_token": csrf_token})

    def _identical_link(self, listing: Listing, pk: int) -> SafeString:
        same = listing.identical.get(pk, [])
        url = listing.identical_url(same[0]) if len(same) > 1 and self.can_decide else ""
        return render_to_string("inbox/identical.html", {"pk": pk, "count": len(same), "url": url})


def _requests() -> QuerySet[ToolRequest]:
    """The session's change is read with the request and before its chain, so the cursor is never ahead of a card."""
    return ToolRequest.objects.select_related("session")


def _cursor_of(listing: Listing, requests: Iterable[ToolRequest]) -> InboxCursor:
    """Settled cards leave the cursor, so that pages that were opened at different times come to share one."""
    settled_before = timezone.now() - MAX_SETTLING_TIME
    unsettled = (
        request for request in requests if request.is_open or (request.ended_at or settled_before) > settled_before
    )
    cards = sorted((request.pk, request.session.change) for request in unsettled)
    identical = [(pk, count) for pk, _ in cards if (count := len(listing.identical.get(pk, []))) > 1]
    shown = {pk for pk, _ in cards}
    drawn_from = [(call, call.pk in shown) for call in listing.calls]
    return InboxCursor(tuple(cards), zlib.crc32(ascii(drawn_from).encode()), tuple(identical))


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    form = InboxFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "inbox/bad_address.html", {"problem": form.problem}, status=400)
    view = InboxView(may(request.user, Permission.DECIDE), form.address)
    listing = view.head()
    cards = view.cards([call.pk for call in listing.matching[:MAX_OPEN]])
    context = view.overview(listing, cards) | {
        "items": list(view.items(listing, cards, get_token(request))),
        "max_at_once": MAX_AT_ONCE,
        "subscription": view.subscription(_cursor_of(listing, (card.request for card in cards.values()))),
    }
    if view.can_decide and Rule.objects.with_requirement().exists():
        name = request.user.get_username()
        is_on = form.given.get("approver") == name
        context["for_me"] = {"is_on": is_on, "url": listing.url(approver="" if is_on else name)}
    context |= AttentionView(view.can_decide, address=view.address).page_context(request)
    return render(request, "inbox/page.html", context)
