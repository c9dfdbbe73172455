"""The few events that tell what each session of a page is doing.

They take three queries whatever the logs' length, and one more for each event with long JSON.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce, Greatest

from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.long_json import if_short, read_long
from dashboard.store.models import Event, RequestState, Session, Thread, ToolRequest
from dashboard.trace.activity import Latest, Step, text_to_quote
from dashboard.trace.decoding import decode
from dashboard.trace.events import PRIMARY, QUEUED, Category
from dashboard.trace.fields import mapping
from dashboard.trace.status import AT_WORK, BUSY, State
from dashboard.trace.timeline import MODEL_START

MAX_KEPT_LENGTH = 8000
"""How much of an event's text is kept."""
MAX_RECENT_CALLS = 25
"""How far back to look for a call without a result."""
MAX_RECENT_EVENTS = 100
"""How far back to look in one thread."""


def _newest_first(category: Category, session: OuterRef) -> QuerySet[Event]:
    events = Event.objects.filter(session_id=session, category=category.value, position__lt=QUEUED)
    return events.order_by("-position", "-id")


def _its_thread() -> QuerySet[Thread]:
    return Thread.objects.filter(session_id=OuterRef("session_id"), thread_id=OuterRef("thread_id"))


def _open_calls() -> QuerySet[Event]:
    """The unanswered calls of this turn, in threads that are still at work."""
    recent = _newest_first(Category.CALL, OuterRef(OuterRef("pk"))).values("position")
    oldest_recent = Subquery(recent[MAX_RECENT_CALLS - 1 : MAX_RECENT_CALLS])
    return _unanswered(_newest_first(Category.CALL, OuterRef("pk"))).filter(
        Q(thread_id=PRIMARY) | Exists(_its_thread().filter(Q(status__in=BUSY) | Q(state=State.BLOCKED))),
        position__gte=Greatest(Coalesce(oldest_recent, 0), OuterRef("rested_stamp")),
    )


def _unanswered(calls: QuerySet[Event]) -> QuerySet[Event]:
    """Those that may run and have no result."""
    same_call = {"session_id": OuterRef("session_id"), "call_id": OuterRef("call_id")}
    # Not by category, or SQLite may take that index and read all of the session's results.
    results = Event.objects.filter(**same_call, type__endswith="tool_result")
    not_allowed = ToolRequest.objects.filter(~Q(state=RequestState.ANSWERED) | Q(answer_denies=True), **same_call)
    return calls.filter(~Exists(results), ~Exists(not_allowed), is_denied_by_policy=False)


def _first(rows: QuerySet[Any]) -> Subquery:
    return Subquery(rows.values("pk")[:1])


def _keys() -> QuerySet[Session, Any]:
    # "pending" sorts before "sending", so a call that nobody has decided comes first.
    requests = ToolRequest.objects.inbox().filter(session_id=OuterRef("pk")).order_by("state", "pk")
    return Session.objects.filter(pk__in=slots("ids")).values_list(
        "pk",
        Case(When(state=State.WAITING, then=_first(requests))),
        Case(When(state__in=(State.RUNNING, State.BLOCKED), then=_first(_open_calls()))),
        _first(_newest_first(Category.ERROR, OuterRef("pk"))),
        _first(_newest_first(Category.MESSAGE, OuterRef("pk")).exclude(type="system.message")),
    )


def _thread_keys() -> QuerySet[Thread, Any]:
    own = {"session_id": OuterRef("session_id"), "thread_id": OuterRef("own_id")}
    events = Event.objects.filter(**own, position__lt=QUEUED).order_by("-position", "-id")
    # By type, not by category, so that SQLite takes the thread's index.
    recent = events.filter(position__gte=OuterRef("oldest_recent"))
    threads = Thread.objects.filter(session_id=slot("session_id"), state__in=(*AT_WORK, State.FAILED))
    return (
        threads.annotate(
            own_id=Case(When(is_child=True, then="thread_id"), default=Value(PRIMARY), output_field=TextField())
        )
        .alias(
            oldest_recent=Coalesce(Subquery(events.values("position")[MAX_RECENT_EVENTS - 1 : MAX_RECENT_EVENTS]), 0)
        )
        .values_list(
            "own_id",
            _first(ToolRequest.objects.inbox().filter(**own).order_by("state", "pk")),
            _first(
                _unanswered(recent.filter(type__endswith="tool_use", position__gte=OuterRef("session__rested_stamp")))
            ),
            _first(recent.filter(type="session.error")),
            Subquery(recent.filter(type__startswith="span.model_request").values("type")[:1]),
        )
    )


_KEYS = Prepared(_keys)
_THREAD_KEYS = Prepared(_thread_keys)
_EVENTS = Prepared(
    lambda: Event.objects.filter(pk__in=slots("keys", "bigint")).values_list(
        "pk",
        "type",
        "category",
        "tool_name",
        "position",
        Subquery(_its_thread().filter(is_child=True).values("agent_name")),
        if_short("raw"),
    )
)
_REQUESTS = Prepared(
    lambda: ToolRequest.objects.filter(pk__in=slots("keys", "bigint")).values_list(
        "pk", "kind", "state", "tool_name", "agent_name", if_short("raw_call")
    )
)


def latest_of(session_ids: Collection[str]) -> dict[str, Latest]:
    return _load(_KEYS.rows(ids=session_ids))


def latest_of_threads(session_id: str) -> dict[str, Latest]:
    """By `Thread.key`, for the threads that work, wait or have failed."""
    keys = _THREAD_KEYS.rows(session_id=session_id)
    latest = _load([(key, request, call, error, None) for key, request, call, error, _ in keys])
    return {key: replace(latest[key], in_model_request=span == MODEL_START) for key, *_, span in keys}


def _load(keys: Sequence[tuple[Any, ...]]) -> dict[str, Latest]:
    events = {
        pk: Step(event_type, _start(category, raw or read_long(Event, pk, "raw")), agent or "", tool, position)
        for pk, event_type, category, tool, position, agent, raw in _EVENTS.rows(
            keys=[pk for row in keys for pk in row[2:] if pk]
        )
    }
    requests = {
        pk: Step(
            kind if state == RequestState.PENDING else state,
            _start(Category.CALL, raw or read_long(ToolRequest, pk, "raw_call")),
            agent,
            tool,
        )
        for pk, kind, state, tool, agent, raw in _REQUESTS.rows(keys=[row[1] for row in keys if row[1]])
    }
    return {
        owner: Latest(requests.get(request), events.get(call), events.get(error), events.get(message))
        for owner, request, call, error, message in keys
    }


def _start(category: str, raw: str) -> str:
    return text_to_quote(category, mapping(decode(raw))).lstrip()[:MAX_KEPT_LENGTH]
