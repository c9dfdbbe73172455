"""What detection reads. The queries that run in every pass take many sessions at once, and return plain rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from django.db.models import Q, QuerySet

from dashboard.store.database.changes import Changes, changed_rows
from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.long_json import read_long
from dashboard.store.models import (
    AttentionItem,
    AttentionKind,
    Delivery,
    Event,
    RequestState,
    Session,
    Thread,
    ToolRequest,
)
from dashboard.store.models.sessions import EVENTS_AT_ONCE, MAX_SHORT_LENGTH, RECENT
from dashboard.trace import events
from dashboard.trace.decoding import decode
from dashboard.trace.events import CATEGORIES, PRIMARY, Category
from dashboard.trace.fields import Json, cents, mapping, to_stamp
from dashboard.trace.status import State

_MAX_EVENTS_BEFORE_STOP = 20
_ENDED = (State.ENDED, State.ARCHIVED, State.DELETED)
_CALL_TYPES = ", ".join(f"'{name}'" for name, category in CATEGORIES.items() if category is Category.CALL)


class SessionFacts(NamedTuple):
    id: str
    change: int
    state: str
    stop_stamp: int
    newest_stamp: int
    rested_stamp: int
    cost_cents: int
    budget_cents: int | None
    is_read: bool
    """This follower has it, and its log is neither behind nor failing."""

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


class StoredItem(NamedTuple):
    key: str
    kind: str
    session_id: str
    thread_id: str
    cause: str


class NewCall(NamedTuple):
    session_id: str
    thread_id: str
    event_id: str
    position: int
    raw: str


def _to_examine() -> QuerySet[Session]:
    period = (slot("since"), slot("until"))  # With an upper bound, SQLite takes the index.
    with_item = AttentionItem.objects.uncleared().filter(acknowledged_at=None).values("session_id")
    is_recent = Q(active_at__range=period) | Q(woke_at__range=period)
    of_nobody = Session.objects.filter(is_recent | Q(pk__in=with_item) | Q(pk__in=slots("also"))).values("pk")
    sessions = Session.objects.filter(Q(follower=slot("follower")) | Q(pk__in=of_nobody), imported=False)
    is_read = Q(behind_since__isnull=True, problem="", follower=slot("follower"))
    # Written as an exclusion, so that the database does not walk through all sessions without a follower.
    return sessions.exclude(~Q(follower=slot("follower")) & ~Q(follower="")).annotate(is_read=is_read)


def _of_thread() -> QuerySet[Event]:
    own = Event.objects.filter(session_id=slot("session_id"), thread_id=slot("thread_id"), is_copy=False)
    return own.order_by("-position", "-id")


_SESSIONS = Prepared(lambda: _to_examine().values_list(*SessionFacts._fields))
_ITEMS = Prepared(
    lambda: (
        AttentionItem.objects.uncleared()
        .filter(session_id__in=slots("ids"), kind__in=slots("kinds"))
        .values_list(*StoredItem._fields)
    )
)
_UNDELIVERED_ITEMS = Prepared(lambda: AttentionItem.objects.uncleared().filter(kind=AttentionKind.UNDELIVERED))
_UNDELIVERED = Prepared(
    lambda: ToolRequest.objects.filter(
        state=RequestState.SENDING, decided_at__lte=slot("before"), session__imported=False
    ).exclude(delivery=Delivery.ACCEPTED)
)
_EXPIRED = Prepared(
    lambda: ToolRequest.objects.filter(
        session_id__in=slots("ids"), decider_type="deadline", answered_here=True
    ).values_list("pk", "session_id", "change")
)
_FAILED_THREADS = Prepared(
    lambda: Thread.objects.filter(
        session_id__in=slots("ids"), state=State.FAILED, is_child=True, archived_at=None
    ).values_list("session_id", "thread_id", "agent_name", "stop_stamp")
)
_BEFORE_STOP = Prepared(
    lambda: (
        _of_thread()
        .filter(category__in=(Category.ERROR, Category.STATUS), position__lte=slot("stamp"))
        .values_list("log", "raw")[:_MAX_EVENTS_BEFORE_STOP]
    )
)
_SESSION_AGENT = Prepared(lambda: Session.objects.filter(pk=slot("session_id")).values_list("agent_name"))
_THREAD_AGENT = Prepared(
    lambda: Thread.objects.filter(session_id=slot("session_id"), thread_id=slot("thread_id")).values_list("agent_name")
)


def sessions_to_examine(follower: str, now: datetime, also: Collection[str]) -> dict[str, SessionFacts]:
    """The follower's own, and those of no follower that were active a moment ago or have an open item."""
    rows = _SESSIONS.rows(follower=follower, since=now - RECENT, until=now + timedelta(days=365), also=also)
    return {row[0]: SessionFacts._make(row) for row in rows}


def uncleared_items(session_ids: Collection[str], kinds: Collection[AttentionKind]) -> list[StoredItem]:
    return [StoredItem._make(row) for row in _ITEMS.rows(ids=session_ids, kinds=[kind.value for kind in kinds])]


def undelivered_items() -> list[AttentionItem]:
    return _UNDELIVERED_ITEMS.models()


def undelivered_requests(decided_before: datetime) -> list[ToolRequest]:
    return _UNDELIVERED.models(before=decided_before)


def expired_requests(changes: Changes) -> list[ToolRequest]:
    new = [pk for pk, session_id, change in _EXPIRED.rows(ids=changes) if change > changes[session_id][0]]
    return list(ToolRequest.objects.filter(pk__in=new)) if new else []


def failed_threads(session_ids: Collection[str]) -> dict[str, list[tuple[str, str, int]]]:
    """For each session, the id, agent and stop stamp of each subagent that has failed."""
    failed = defaultdict(list)
    for session_id, thread_id, name, stamp in _FAILED_THREADS.rows(ids=session_ids):
        failed[session_id].append((thread_id, name, stamp))
    return failed


def new_calls(changes: Changes, oldest: int) -> Iterator[NewCall]:
    """Long ones are read one at a time."""
    is_new_call = f"type IN ({_CALL_TYPES}) AND NOT is_copy AND position + 0 >= %s"
    columns = (*NewCall._fields[:-1], f"CASE WHEN length(raw) <= {MAX_SHORT_LENGTH} THEN raw END", "id")
    for row in changed_rows(Event, changes, columns, is_new_call, oldest):
        *place, short_raw, pk = row
        yield NewCall._make([*place, short_raw or read_long(Event, pk, "raw")])


def latest_calls(session_id: str, thread_id: str, limit: int) -> list[tuple[int, Json]]:
    rows = _latest_calls(limit).rows(session_id=session_id, thread_id=thread_id)
    return [(position, decode(raw)) for position, raw in rows]


def latest_steps(session_id: str, thread_id: str, limit: int) -> Iterator[events.Event]:
    """A thread's last calls, results and ends of turns, newest first."""
    is_step = Q(category__in=(Category.CALL, Category.RESULT))
    is_end = ~Q(stop_reason__in=("", "requires_action")) | Q(type="user.interrupt") | Q(type__endswith="_terminated")
    own = Event.objects.filter(is_step | is_end, session_id=session_id, thread_id=thread_id, is_copy=False)
    rows = own.order_by("-position", "-id").values_list("log", "raw")[:limit]
    return (events.Event.read(log, decode(raw)) for log, raw in rows.iterator(EVENTS_AT_ONCE))


def errors_and_statuses(session_id: str, thread_id: str, until: int) -> list[events.Event]:
    newest_first = _BEFORE_STOP.rows(session_id=session_id, thread_id=thread_id, stamp=until)
    return [events.Event.read(log, decode(raw)) for log, raw in reversed(newest_first)]


@cache
def _latest_calls(limit: int) -> Prepared[Event]:
    return Prepared(lambda: _of_thread().filter(category=Category.CALL).values_list("position", "raw")[:limit])


def _reports() -> QuerySet[Event]:
    of_session = Event.objects.filter(session_id=slot("session_id"), thread_id=PRIMARY)
    return of_session.filter(type__in=("session.usage", "session.status_running"))


_CREATED = Prepared(lambda: Session.objects.filter(pk=slot("session_id")).only("created_at"))
_REPORTS_AROUND = [
    Prepared(lambda: _reports().filter(position__lte=slot("stamp")).order_by("-position").values_list("raw")[:4]),
    Prepared(lambda: _reports().filter(position__gt=slot("stamp")).order_by("position").values_list("raw")[:4]),
]


def costs_around(session_id: str, stamp: int) -> tuple[list[tuple[int, int]], list[int]]:
    """The session's cost at its creation and in the reports nearest to `stamp`, and the starts of the nearest turns."""
    rows = (row for query in _REPORTS_AROUND for row in query.rows(session_id=session_id, stamp=stamp))
    nearest = [events.Event.read(PRIMARY, decode(raw)) for (raw,) in rows]
    costs = ((event.stamp, cents(mapping(event.data.get("usage")).get("list_cost"))) for event in nearest)
    created = [(to_stamp(session.created_at), 0) for session in _CREATED.models(session_id=session_id)]
    turn_starts = [event.stamp for event in nearest if event.stamp and event.type == "session.status_running"]
    return [*created, *((at, cost) for at, cost in costs if at and cost is not None)], turn_starts


def agent_name(session_id: str, thread_id: str) -> str:
    rows = (_THREAD_AGENT if thread_id else _SESSION_AGENT).rows(session_id=session_id, thread_id=thread_id)
    return rows[0][0] if rows else ""


def event_id_at(session_id: str, stamp: int) -> str:
    """The session's last event up to that stamp."""
    until = Event.objects.filter(session_id=session_id, position__lte=stamp).order_by("-position", "-id")
    return until.values_list("event_id", flat=True).first() or ""


def lock_session(session_id: str) -> bool:
    """Returns False if retention has removed it."""
    return bool(Session.objects.filter(pk=session_id, imported=False).select_for_update().values_list("pk"))
