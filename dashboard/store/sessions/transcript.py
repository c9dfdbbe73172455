"""Reads a session's events as a transcript, in which a tool call and its replies are one entry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.runtime.grouping import group_by
from dashboard.store.approvals import chains
from dashboard.store.database.changes import of_calls
from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.long_json import defer_long, with_long
from dashboard.store.models import Event, ToolRequest
from dashboard.store.sessions.errors import errors_of
from dashboard.trace.events import PRIMARY, ROUTINE_STOP_REASONS, Category

PAGE = 50
MAX_CHANGED_ENTRIES = 200
"""Past this many changed entries, a page is better off loading the few that it shows."""

REPLIES = (Category.CONFIRMATION, Category.RESULT)

_MAX_CHANGES = 5 * MAX_CHANGED_ENTRIES
_NOTABLE_STATUSES = ("user.interrupt", "session.deleted", "session.status_terminated", "session.thread_created")
_ROUTINE_OTHERS = ("workflow_run.status_running", "workflow_run.status_idle", "span.outcome_evaluation_ongoing")
_START_OF_WRITING = "span.model_request_start"
_STARTS_AND_ENDS_OF_WRITING = (
    _START_OF_WRITING,
    "span.model_request_end",
    "session.status_idle",
    "session.status_terminated",
    "session.thread_status_idle",
    "session.thread_status_terminated",
)
_UNUSUAL_STOP = Q(category=Category.STATUS) & ~Q(stop_reason__in=ROUTINE_STOP_REASONS)


class _Changed(NamedTuple):
    pk: int
    type: str
    category: str
    thread_id: str
    call_id: str
    is_error: bool
    change: int


def _in_span() -> Q:
    return Q(session_id=slot("session_id"), change__gt=slot("after"), change__lte=slot("head"))


_CHANGED_EVENTS = Prepared(lambda: Event.objects.filter(_in_span()).values_list(*_Changed._fields)[: _MAX_CHANGES + 1])
_CHANGED_REQUESTS = Prepared(lambda: ToolRequest.objects.filter(_in_span()).values_list("call_id"))
_NUMBERS_OF_CALLS = Prepared(lambda: Event.objects.filter(of_calls()).values_list("pk"))
_REPLIES = Prepared(lambda: defer_long(Event.objects.filter(of_calls(), is_copy=False).exclude(category=Category.CALL)))
_REQUESTS = Prepared(lambda: defer_long(ToolRequest.objects.known().filter(of_calls())))


class TranscriptFilter(StrEnum):
    """Which entries a transcript keeps."""

    ACTIVITY = ""
    MESSAGES = "messages"
    TOOLS = "tools"
    ERRORS = "errors"
    APPROVALS = "approvals"
    EVERYTHING = "everything"


@dataclass(frozen=True, order=True)
class EventKey:
    """An event's sort key within its session. Its text form sorts in the same order."""

    position: int
    number: int

    @classmethod
    def of(cls, event: Event) -> "EventKey":
        return cls(event.position, event.pk)

    @classmethod
    def parse(cls, text: str) -> "EventKey | None":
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

    def opened(self) -> "Entry":
        """A copy with its rows' JSON, so that a page holds only one long entry at a time."""
        return Entry(with_long(self.event), list(map(with_long, self.replies)), list(map(with_long, self.requests)))

    @property
    def result(self) -> Event | None:
        return next((reply for reply in self.replies if reply.category == Category.RESULT), None)


@dataclass(frozen=True)
class Window:
    """Consecutive entries. `earlier` and `later` are set if there are more in that direction."""

    entries: list[Entry]
    earlier: EventKey | None
    later: EventKey | None


@dataclass(frozen=True)
class Changes:
    entries: list[Entry] = field(default_factory=list)
    burst: int = 0
    """How many entries changed, if they are too many to list."""
    stopped_writing: list[str] = field(default_factory=list)
    """The ids of the threads whose model has stopped writing, and has not begun again."""
    only_stored_events: bool = False
    """Each of the transactions stored or marked an event. One that renames an environment does not."""


@dataclass(frozen=True)
class Transcript:
    session_id: str
    thread_ids: Sequence[str] | None = None
    """The values of `Event.thread_id` to keep, or None for all."""
    row_filter: TranscriptFilter = TranscriptFilter.ACTIVITY

    def before(self, place: EventKey | None = None) -> Window:
        """The page that ends just before the place, or the newest page."""
        events, earlier = self._backwards(place, PAGE)
        return Window(self._join(events), earlier, EventKey.of(events[-1]) if place and events else None)

    def after(self, place: EventKey) -> Window:
        events, later = self._forwards(place, PAGE)
        return Window(self._join(events), EventKey.of(events[0]) if events else None, later)

    def around(self, event: Event) -> Window:
        """Holds the event even if the filter would leave it out."""
        head, earlier = self._backwards(EventKey.of(event), PAGE // 2)
        tail, later = self._forwards(EventKey.of(event), PAGE // 2)
        return Window(self._join([*head, event, *tail]), earlier, later)

    def opener(self, event_id: str) -> Event | None:
        """The event that opens the entry in which this event, or its first copy, is shown, in whichever thread."""
        event = self.events().filter(event_id=event_id).order_by("is_copy").first()
        if event is not None and event.category in REPLIES:
            return self.events().filter(event_id=event.call_id).order_by("is_copy").first() or event
        return event

    def shows(self, event: Event) -> bool:
        return self._shown.filter(pk=event.pk).exists()

    def changed(self, after: int, head: int, *, with_requests: bool) -> Changes:
        """What changed after one change number and up to another. `with_requests` says that a request may have."""
        span = {"session_id": self.session_id, "after": after, "head": head}
        events = list(map(_Changed._make, _CHANGED_EVENTS.rows(**span)))
        if len(events) > _MAX_CHANGES:
            return Changes(burst=max(1, self.openers().filter(change__gt=after, change__lte=head).count()))

        calls = {event.call_id for event in events if event.category in REPLIES}
        if with_requests and (requested := [call_id for (call_id,) in _CHANGED_REQUESTS.rows(**span)]):
            calls.update(requested, chains.warned_between(self.session_id, after, head))
        wants_spans = self.row_filter is TranscriptFilter.EVERYTHING
        numbered = {event.pk for event in events if wants_spans or event.category != Category.SPAN or event.is_error}
        if calls := calls - {""}:
            numbered.update(pk for (pk,) in _NUMBERS_OF_CALLS.rows(session_id=self.session_id, call_ids=calls))
        # Select by primary key and sort here, so that the database does not scan the session in order.
        openers = sorted(self._shown_by_number.models(numbers=numbered), key=EventKey.of) if numbered else []
        if len(openers) > MAX_CHANGED_ENTRIES:
            return Changes(burst=len(openers))
        last = {each.thread_id: each.type for each in sorted(events) if each.type in _STARTS_AND_ENDS_OF_WRITING}
        stopped = sorted(thread_id for thread_id, kind in last.items() if kind != _START_OF_WRITING)
        only_stored_events = len({event.change for event in events}) == head - after
        return Changes(self._join(openers), stopped_writing=stopped, only_stored_events=only_stored_events)

    def events(self) -> QuerySet[Event]:
        return Event.objects.filter(session_id=self.session_id)

    def openers(self) -> QuerySet[Event]:
        return self._shown.filter(session_id=self.session_id)

    @cached_property
    def _shown(self) -> QuerySet[Event]:
        """The events that have a row of their own. A reply has one only while its call is not stored."""
        call = self.events().filter(event_id=OuterRef("call_id"))
        events = Event.objects.filter(self._kept(), ~Q(category__in=REPLIES) | ~Exists(call), is_copy=False)
        if self.thread_ids is not None:
            return events.filter(thread_id__in=self.thread_ids)
        if self.row_filter is TranscriptFilter.EVERYTHING:
            return events
        # Both ends log each message, and the coordinator is always one of them.
        return events.filter(~Q(category=Category.DELEGATION) | Q(log=PRIMARY))

    @cached_property
    def _shown_by_number(self) -> Prepared[Event]:
        return Prepared(lambda: defer_long(self._shown.filter(pk__in=slots("numbers", "bigint"))))

    def _kept(self) -> Q:
        is_call = Q(category=Category.CALL)
        match self.row_filter:
            case TranscriptFilter.ACTIVITY:
                is_routine = Q(category__in=(Category.SPAN, Category.STATUS), is_error=False) | Q(
                    type__in=_ROUTINE_OTHERS
                )
                return ~is_routine | Q(type__in=_NOTABLE_STATUSES) | _UNUSUAL_STOP
            case TranscriptFilter.MESSAGES:
                return Q(category__in=(Category.MESSAGE, Category.DELEGATION))
            case TranscriptFilter.TOOLS:
                return Q(category__in=(Category.CALL, *REPLIES))
            case TranscriptFilter.ERRORS:
                failure = errors_of(self.session_id).filter(call_id=OuterRef("call_id"))
                return Q(is_error=True) | (is_call & Exists(failure)) | _UNUSUAL_STOP
            case TranscriptFilter.APPROVALS:
                request = ToolRequest.objects.known().filter(session_id=self.session_id, call_id=OuterRef("call_id"))
                return Q(is_call, Exists(request))
            case TranscriptFilter.EVERYTHING:
                return Q()

    def _backwards(self, place: EventKey | None, count: int) -> tuple[list[Event], EventKey | None]:
        if place is None and self.thread_ids is None:
            page, edge = _split(_newest(self.row_filter, count + 1).models(session_id=self.session_id), count)
            return page[::-1], edge
        events = self.openers().order_by("-position", "-pk")
        if place:
            events = events.filter(position__lte=place.position).exclude(position=place.position, pk__gte=place.number)
        page, edge = _first(events, count)
        return page[::-1], edge

    def _forwards(self, place: EventKey, count: int) -> tuple[list[Event], EventKey | None]:
        events = self.openers().filter(position__gte=place.position).order_by("position", "pk")
        return _first(events.exclude(position=place.position, pk__lte=place.number), count)

    def _join(self, events: list[Event]) -> list[Entry]:
        calls = [event.call_id for event in events if event.category == Category.CALL]
        if not calls:
            return [Entry(event) for event in events]
        slot_values = {"session_id": self.session_id, "call_ids": calls}
        replies = group_by(sorted(_REPLIES.models(**slot_values), key=EventKey.of), lambda reply: reply.call_id)
        requests = group_by(_REQUESTS.models(**slot_values), lambda request: request.call_id)
        return [
            Entry(event, replies[event.call_id], sorted(requests[event.call_id], key=lambda request: request.kind))
            for event in events
        ]


@cache
def _newest(row_filter: TranscriptFilter, count: int) -> Prepared[Event]:
    """What a session's page opens with."""
    openers = Transcript(slot("session_id"), None, row_filter).openers()
    return Prepared(lambda: defer_long(openers.order_by("-position", "-pk"))[:count])


def _first(events: QuerySet[Event], count: int) -> tuple[list[Event], EventKey | None]:
    return _split(list(defer_long(events)[: count + 1]), count)


def _split(found: list[Event], count: int) -> tuple[list[Event], EventKey | None]:
    """Up to `count` events, and the place of the last of them if more follow."""
    return found[:count], EventKey.of(found[count - 1]) if len(found) > count else None
