"""Writes each call's row from its events and requests."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Q

from dashboard.runtime.grouping import group_by
from dashboard.store.database.changes import Changes, changed_rows, rows_of_calls
from dashboard.store.database.locks import write_when_free
from dashboard.store.database.prepared import Prepared, insert, slot, slots
from dashboard.store.database.transactions import writing
from dashboard.store.models import CallOutcome, Event, RequestState, Session, Thread, ToolCall, ToolRequest
from dashboard.store.models.requests import OUTSIDE
from dashboard.store.models.sessions import EVENTS_AT_ONCE
from dashboard.trace.decoding import decode
from dashboard.trace.events import PRIMARY, QUEUED, Category
from dashboard.trace.fields import Json
from dashboard.trace.requests import CUT_SHORT, Kind
from dashboard.trace.status import Status

POLICY = ("policy", "the agent's policy")
_NOBODY = ("", "")

CallKey = tuple[str, str]
"""A session's id and a call's."""


class CallTraits(NamedTuple):
    """What a call's own JSON says. It never changes, so it is worked out before the write lock is taken."""

    writes: bool
    is_allowed_by_policy: bool


class _Step(NamedTuple):
    """A call, a confirmation or a result."""

    session_id: str
    call_id: str
    position: int
    id: int
    category: str
    thread_id: str
    tool_name: str
    is_error: bool
    is_copy: bool
    is_denied_by_policy: bool


class _Request(NamedTuple):
    session_id: str
    call_id: str
    kind: str
    state: str
    closure: str
    answer_denies: bool
    answered_here: bool
    decider_type: str
    decider_name: str


_SESSIONS = Prepared(lambda: Session.objects.filter(pk__in=slots("ids")).values_list("pk", "agent_name", "status"))
_THREADS = Prepared(
    lambda: Thread.objects.filter(session_id__in=slots("ids")).values_list(
        "session_id", "thread_id", "agent_name", "status"
    )
)
_OPEN = Prepared(
    lambda: ToolCall.objects.filter(session_id__in=slots("ids"), outcome=CallOutcome.OPEN).values_list(
        "session_id", "call_id"
    )
)
_UNNAMED = Prepared(lambda: ToolCall.objects.filter(agent_name="").values_list("session_id", "thread_id", "call_id"))
_INTERRUPTS = Prepared(
    lambda: Event.objects.filter(
        Q(thread_id=PRIMARY) | Q(thread_id=slot("thread_id")),
        session_id=slot("session_id"),
        category=Category.STATUS,
        type="user.interrupt",
        position__gt=slot("position"),
        position__lt=QUEUED,
    ).values_list("pk")[:1]
)


def affected_calls(changes: Changes) -> list[CallKey]:
    """Those with a changed event or request, and those that another event may have ended or given an agent's name."""
    calls = set(_OPEN.rows(ids=changes))
    for model in (Event, ToolRequest):
        calls.update(changed_rows(model, changes, ("session_id", "call_id"), "length(call_id) > 0"))
    if unnamed := [row for row in _UNNAMED.rows() if row[0] in changes]:
        named = {(session_id, thread_id) for session_id, thread_id, name, _ in _THREADS.rows(ids=changes) if name}
        sessions = Session.objects.filter(pk__in=changes).exclude(agent_name="")
        named.update((session_id, PRIMARY) for session_id in sessions.values_list("pk", flat=True))
        calls.update((key, call_id) for key, thread_id, call_id in unnamed if (key, thread_id) in named)
    return sorted(calls)


def call_events(calls: Collection[CallKey]) -> Iterator[tuple[int, Json]]:
    """The key and the JSON of each one's tool-use event."""
    rows = rows_of_calls(Event, calls, ("id", "category", "is_copy"))
    events = Event.objects.filter(
        pk__in=[pk for pk, category, is_copy in rows if category == Category.CALL and not is_copy]
    )
    return ((pk, decode(raw)) for pk, raw in events.values_list("pk", "raw").iterator(EVENTS_AT_ONCE))


def save_calls(calls: Collection[CallKey], traits: Mapping[int, CallTraits]) -> None:
    """Reads the outcomes under the sessions' locks, so that two processes cannot overwrite a newer row."""
    write_when_free(
        {session_id for session_id, _ in calls},
        lambda locked: _save_locked(locked, [call for call in calls if call[0] in locked], traits),
    )


def _save_locked(session_ids: set[str], calls: Collection[CallKey], traits: Mapping[int, CallTraits]) -> None:
    threads = {(key, PRIMARY): (name, status) for key, name, status in _SESSIONS.rows(ids=session_ids)}
    threads |= {(key, thread): (name, status) for key, thread, name, status in _THREADS.rows(ids=session_ids)}
    steps = sorted(map(_Step._make, rows_of_calls(Event, calls, _Step._fields)))
    replies: defaultdict[CallKey, dict[str, _Step]] = defaultdict(dict)
    for step in steps:
        if not step.is_copy:
            replies[step.session_id, step.call_id].setdefault(step.category, step)
    asked = sorted(map(_Request._make, rows_of_calls(ToolRequest, calls, _Request._fields)))
    requests = group_by(asked, lambda request: (request.session_id, request.call_id))
    uses = [step for step in steps if step.category == Category.CALL and (step.is_copy or step.id in traits)]
    rows = []
    for call in (each for each in uses if not each.is_copy):
        key = call.session_id, call.call_id
        name, status = threads.get((call.session_id, call.thread_id), ("", ""))
        has_ended = Status.TERMINATED in (status, threads[call.session_id, PRIMARY][1])
        rows.append(_row(call, traits[call.id], replies[key], requests[key], has_ended) | {"agent_name": name})
    ToolCall.objects.filter(pk__in=[call.id for call in uses]).delete()
    insert(ToolCall, rows)


def remove_strays(session_id: str) -> None:
    """Removes the rows that stand for no call."""
    with writing():
        ToolCall.objects.filter(session_id=session_id).exclude(event__category=Category.CALL).delete()


def _row(
    call: _Step, traits: CallTraits, replies: Mapping[str, _Step], requests: Sequence[_Request], has_ended: bool
) -> Json:
    result = replies.get(Category.RESULT)
    outcome = _outcome(call, result, requests, has_ended)
    start = replies.get(Category.CONFIRMATION, call).position  # The wait for a person is not the tool's time.
    has_run = outcome in (CallOutcome.OK, CallOutcome.FAILED)
    seconds = (result.position - start) / 1e6 if result and has_run and start <= result.position < QUEUED else None
    decider_type, decider_name = _decider(call, traits, result, requests)
    return {
        "event_id": call.id,
        "session_id": call.session_id,
        "call_id": call.call_id,
        "thread_id": call.thread_id,
        "tool_name": call.tool_name,
        "position": call.position,
        "writes": traits.writes,
        "outcome": outcome.value,
        "seconds": seconds,
        "decider_type": decider_type,
        "decider_name": decider_name,
    }


def _outcome(call: _Step, result: _Step | None, requests: Sequence[_Request], has_ended: bool) -> CallOutcome:
    """The API reports a denial, and the interrupt of a call that waited, as error results too."""
    if call.is_denied_by_policy or any(request.answer_denies for request in requests):
        return CallOutcome.DENIED
    if result and not result.is_error:
        return CallOutcome.OK
    if any(request.closure in CUT_SHORT for request in requests):
        return CallOutcome.INTERRUPTED
    if result:
        return CallOutcome.FAILED
    still_waits = any(request.state != RequestState.ANSWERED for request in requests)
    return CallOutcome.INTERRUPTED if not still_waits and (has_ended or _was_interrupted(call)) else CallOutcome.OPEN


def _was_interrupted(call: _Step) -> bool:
    return bool(_INTERRUPTS.rows(session_id=call.session_id, thread_id=call.thread_id, position=call.position))


def _decider(call: _Step, traits: CallTraits, result: _Step | None, requests: Sequence[_Request]) -> tuple[str, str]:
    """Who let it run, or refused it. Whoever supplies a custom tool's result has not allowed the call."""
    asked = next((request for request in requests if request.kind == Kind.CONFIRMATION), None)
    if asked is None:
        return POLICY if traits.is_allowed_by_policy or call.is_denied_by_policy or result else _NOBODY
    if asked.state != RequestState.ANSWERED:
        return _NOBODY
    return (asked.decider_type, asked.decider_name) if asked.answered_here else OUTSIDE
