"""What led up to tool requests, in a number of queries that does not depend on how many there are."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Length

from dashboard.runtime.grouping import group_by
from dashboard.runtime.masks import masked
from dashboard.store.approvals.file_changes import FILE_TOOLS
from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.models import Event, RequestState, ToolRequest
from dashboard.store.models.sessions import TASKS
from dashboard.trace.decoding import decode
from dashboard.trace.events import PRIMARY, Category
from dashboard.trace.fields import Json

MAX_READ_SIZE = 200_000

_DENYING = Q(answer_denies=True) | Q(decision_denies=True)
"""Includes a denial that was withdrawn, since the cards that mention it must then be updated."""


class Role(StrEnum):
    TASK = "task"
    FOLLOW_UP = "follow_up"
    SENT = "sent"
    """The instruction in the coordinator's log, which arrives before the subagent's own."""
    RECEIVED = "received"
    MESSAGE = "message"
    RESULT = "result"
    OWN_COPY = "own_copy"
    """The call in its own thread's log. Once that is stored, so is all that came before it."""


@dataclass(frozen=True)
class Link:
    event_id: str
    position: int
    is_error: bool
    tool_name: str
    """For a result, the name of the tool that was called."""
    data: Json | None
    """None past `MAX_READ_SIZE`."""


Chain = dict[Role, Link]


def chains_of(numbers: Collection[int]) -> dict[int, Chain]:
    rows = _CHAINS.rows(numbers=numbers)
    links = _links({event for _, *events in rows for event in events if event})
    return {
        number: {role: links[event] for role, event in zip(Role, events, strict=True) if event in links}
        for number, *events in rows
    }


def newest_changes(numbers: Collection[int]) -> dict[int, int]:
    """The last change to each request, its chain, a file since it asked, or a denial that may be of the same call."""
    rows = _CHANGES.rows(numbers=numbers)
    return {number: max(change or 0 for change in changes) for number, *changes in rows}


def warned_between(session_id: str, after: int, head: int) -> list[str]:
    """The waiting calls that may be the same as one whose denial changed between these change numbers."""
    requests = ToolRequest.objects.filter(session_id=session_id)
    denied = requests.filter(_DENYING, change__gt=after, change__lte=head).values("tool_name")
    return list(requests.filter(state=RequestState.PENDING, tool_name__in=denied).values_list("call_id", flat=True))


def denials_in(session_ids: Collection[str]) -> dict[tuple[str, str], list[ToolRequest]]:
    """By session and tool, oldest first. A denial that is still on its way counts."""
    denials = (request for request in _DENIALS.models(session_ids=session_ids) if request.result == "deny")
    return group_by(denials, lambda request: (request.session_id, request.tool_name))


_COLUMNS = [f"link_{role}" for role in Role]


def _denials() -> QuerySet[ToolRequest]:
    decided = ToolRequest.objects.filter(state__in=(RequestState.SENDING, RequestState.ANSWERED))
    return decided.filter(_DENYING, session_id__in=slots("session_ids")).defer("raw_call").order_by("opened_at", "pk")


def _changes() -> QuerySet[ToolRequest, Any]:
    denials = ToolRequest.objects.filter(_DENYING, session=OuterRef("session"), tool_name=OuterRef("tool_name"))
    requests = _with_links("change").annotate(denial=Subquery(denials.order_by("-change").values("change")[:1]))
    writes = Event.objects.filter(session=OuterRef("session"), category=Category.CALL, tool_name__in=FILE_TOOLS)
    later_writes = writes.filter(position__gt=OuterRef("called_at")).order_by("-position")
    requests = requests.annotate(write=Subquery(later_writes.values("change")[:1]))
    return requests.values_list("pk", "change", "denial", "write", *_COLUMNS)


def _with_links(column: str) -> QuerySet[ToolRequest]:
    """Annotates each request with one column of the event that has each role."""
    events = Event.objects.filter(session=OuterRef("session"))
    copies = events.filter(event_id=OuterRef("call_id"))
    before = events.filter(position__lte=OuterRef("called_at")).order_by("-position", "-pk")
    own = before.filter(thread_id=OuterRef("thread_id"))
    tasks = before.filter(TASKS, thread_id=PRIMARY)
    delegations = before.filter(category=Category.DELEGATION)
    # CASE and "+ 0" hide indexes through which SQLite would read a whole session to find one event by its id.
    in_same_thread = Case(When(thread_id=OuterRef("thread_id"), then=True), default=False)
    called_at = Subquery(copies.order_by((F("position") + 0).desc()).values("position")[:1])
    found = {
        Role.TASK: tasks.reverse(),
        Role.FOLLOW_UP: tasks,
        Role.SENT: delegations.filter(
            peer_thread_id=OuterRef("thread_id"), log=PRIMARY, type="agent.thread_message_sent"
        ),
        Role.RECEIVED: delegations.filter(log=OuterRef("thread_id"), type="agent.thread_message_received"),
        Role.MESSAGE: own.filter(type="agent.message"),
        # The result of a subagent's custom tool can be in the primary log, and name no thread.
        Role.RESULT: own.filter(Exists(_calls().filter(in_same_thread)), category=Category.RESULT),
        Role.OWN_COPY: copies.filter(log=OuterRef("thread_id")),
    }
    links = {name: Subquery(found[role].values(column)[:1]) for name, role in zip(_COLUMNS, Role, strict=True)}
    return ToolRequest.objects.filter(pk__in=slots("numbers", "bigint")).alias(called_at=called_at).annotate(**links)


def _calls() -> QuerySet[Event]:
    """The call that the outer query's event answers."""
    return Event.objects.filter(session=OuterRef("session"), event_id=OuterRef("call_id"))


def _linked_events() -> QuerySet[Event, Any]:
    events = Event.objects.filter(pk__in=slots("numbers", "bigint")).alias(size=Length("raw"))
    return events.annotate(
        tool=Subquery(_calls().values("tool_name")[:1]),
        record=Case(When(~Q(category=Category.CALL), size__lte=MAX_READ_SIZE, then=F("raw"))),
    ).values_list("pk", "event_id", "position", "is_error", "tool", "record")


def _links(numbers: Collection[int]) -> dict[int, Link]:
    return {
        number: Link(
            event_id, position, bool(is_error), tool or "", masked(decode(record), f"e{number}") if record else None
        )
        for number, event_id, position, is_error, tool, record in _LINKED_EVENTS.rows(numbers=numbers)
    }


_CHAINS = Prepared(lambda: _with_links("pk").values_list("pk", *_COLUMNS))
_DENIALS = Prepared(_denials)
_CHANGES = Prepared(_changes)
_LINKED_EVENTS = Prepared(_linked_events)
