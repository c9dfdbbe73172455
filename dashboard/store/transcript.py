"""Reads a session's events as a transcript, in which a tool call and its replies are one entry."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.store.models import Event, ToolRequest
from dashboard.trace.events import Category

PAGE = 200

_REPLIES = (Category.CONFIRMATION, Category.RESULT)


@dataclass(frozen=True)
class Place:
    """Where an event stands in its session. As text, places sort as they do in the database."""

    position: int
    number: int

    @classmethod
    def of(cls, event: Event) -> "Place":
        return cls(event.position, event.pk)

    @classmethod
    def parse(cls, text: str) -> "Place | None":
        found = re.fullmatch("([0-8][0-9]{18})-([0-9]{12})", text)
        return cls(int(found[1]), int(found[2])) if found else None

    def __str__(self) -> str:
        return f"{self.position:019d}-{self.number:012d}"


@dataclass(frozen=True)
class Entry:
    event: Event
    replies: Sequence[Event] = ()
    requests: Sequence[ToolRequest] = ()
    """A custom tool that asks has two: its confirmation, then its result."""

    @property
    def result(self) -> Event | None:
        return next((reply for reply in self.replies if reply.category == Category.RESULT), None)


@dataclass(frozen=True)
class Window:
    """Neighbouring entries. An edge is set if there are more beyond it."""

    entries: list[Entry]
    earlier: Place | None
    later: Place | None


@dataclass(frozen=True)
class Transcript:
    session_id: str
    thread_ids: Sequence[str] | None = None
    """The values of `Event.thread_id` to keep, or None for all."""

    def before(self, place: Place | None = None) -> Window:
        """The page that ends just before the place, or the newest page."""
        events, earlier = self._backwards(place, PAGE)
        return Window(self._join(events), earlier, Place.of(events[-1]) if place and events else None)

    def after(self, place: Place) -> Window:
        events, later = self._forwards(place, PAGE)
        return Window(self._join(events), Place.of(events[0]) if events else None, later)

    def around(self, event: Event) -> Window:
        head, earlier = self._backwards(Place.of(event), PAGE // 2)
        tail, later = self._forwards(Place.of(event), PAGE // 2)
        return Window(self._join([*head, event, *tail]), earlier, later)

    def find(self, event_id: str) -> Event | None:
        """The event that opens the entry in which this event, or its first copy, is shown."""
        event = self._events().filter(event_id=event_id).defer("raw").first()
        if event is None:
            return None
        same = Q(call_id=event.call_id) if event.call_id else Q(event_id=event_id)
        return self._openers().filter(same).order_by("position", "pk").first()

    def changed(self, after: int, head: int) -> tuple[list[Entry], int]:
        """About a page of the entries that changed after one change number, and the number that they bring us to."""
        changes = self._events().filter(change__gt=after).order_by("change").values_list("pk", "call_id", "change")
        events, reached = list(changes.filter(change__lte=head)[:PAGE]), head
        if len(events) == PAGE:
            reached = events[-1][2]  # A cursor cannot stop inside one change, so take the whole of the last.
            events = list(changes.filter(change__lte=reached))
        span = Q(change__gt=after, change__lte=reached)
        calls = {call_id for _, call_id, _ in events if call_id}
        calls.update(ToolRequest.objects.filter(span, session_id=self.session_id).values_list("call_id", flat=True))
        numbered = {number for number, _, _ in events}
        if calls:
            numbered.update(self._events().filter(call_id__in=calls).values_list("pk", flat=True))
        # Picked by number and sorted here, so that the database has no reason to walk the session in order.
        openers = self._shown(Event.objects.filter(pk__in=numbered))
        return self._join(sorted(openers, key=lambda event: (event.position, event.pk))), reached

    def _events(self) -> QuerySet[Event]:
        return Event.objects.filter(session_id=self.session_id)

    def _openers(self) -> QuerySet[Event]:
        return self._shown(self._events())

    def _shown(self, events: QuerySet[Event]) -> QuerySet[Event]:
        """The events that have a row of their own. A reply has one only while its call is not stored."""
        call = self._events().filter(event_id=OuterRef("call_id"))
        events = events.filter(~Q(category__in=_REPLIES) | ~Exists(call), is_copy=False)
        return events if self.thread_ids is None else events.filter(thread_id__in=self.thread_ids)

    def _backwards(self, place: Place | None, count: int) -> tuple[list[Event], Place | None]:
        events = self._openers().order_by("-position", "-pk")
        if place:
            events = events.filter(position__lte=place.position).exclude(position=place.position, pk__gte=place.number)
        page, edge = _first(events, count)
        return page[::-1], edge

    def _forwards(self, place: Place, count: int) -> tuple[list[Event], Place | None]:
        events = self._openers().filter(position__gte=place.position).order_by("position", "pk")
        return _first(events.exclude(position=place.position, pk__lte=place.number), count)

    def _join(self, events: list[Event]) -> list[Entry]:
        calls = [event.call_id for event in events if event.category == Category.CALL]
        if not calls:
            return [Entry(event) for event in events]
        replies, requests = defaultdict(list), defaultdict(list)
        for event in sorted(self._events().filter(call_id__in=calls, is_copy=False), key=lambda event: event.position):
            if event.category in _REPLIES:
                replies[event.call_id].append(event)
        for request in ToolRequest.objects.known().filter(session_id=self.session_id, call_id__in=calls):
            requests[request.call_id].append(request)
        return [
            Entry(event, replies[event.call_id], sorted(requests[event.call_id], key=lambda request: request.kind))
            for event in events
        ]


def _first(events: QuerySet[Event], count: int) -> tuple[list[Event], Place | None]:
    """Up to `count` events, and the place of the last of them if more follow."""
    found = list(events[: count + 1])
    return found[:count], Place.of(found[count - 1]) if len(found) > count else None
