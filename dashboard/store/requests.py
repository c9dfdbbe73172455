"""Keeps each tool request equal to what the stored events say of its call."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from dashboard import bus
from dashboard.store import outcomes
from dashboard.store.models import RequestState, Rule, ToolRequest
from dashboard.store.models.requests import OPEN_STATES
from dashboard.store.prepared import Prepared, slots
from dashboard.store.revisions import Revision, revising, revising_one
from dashboard.store.transactions import announce
from dashboard.trace.events import PRIMARY, Category, Event
from dashboard.trace.fields import encode, from_stamp, label
from dashboard.trace.requests import ENDING_TYPES, Closure, Kind, Wait, may_wait, waits
from dashboard.trace.status import Status

RESULT_GRACE = timedelta(seconds=3)
"""The user's own program usually answers a custom tool at once, and then no person is needed."""

_RULES_GRACE = timedelta(seconds=1)
"""A call that a rule decides should not flash through the inbox. One that no rule decides enters it at once."""

_LISTED_EARLY_BY = 60_000_000
"""An idle event can reach the primary before the call that it lists."""

_REQUESTED = Prepared(lambda: ToolRequest.objects.filter(call_id__in=slots("call_ids")).values_list("call_id"))


def settle_after(news: Mapping[Revision, Sequence[tuple[Event, bool]]]) -> None:
    """Settles the calls that newly stored events, each paired with whether it is live, can have affected."""
    replied_to = {event.call_id for events in news.values() for event, _ in events if event.call_id}
    requested = {call_id for (call_id,) in _REQUESTED.rows(call_ids=replied_to)} if replied_to else set()
    for revision, events in news.items():
        call_ids: set[str] = set()
        live_ids: set[str] = set()
        for event, is_live in events:
            named = event.blocking_calls if event.category is Category.STATUS else []
            if event.call_id in requested or (event.category is Category.CALL and may_wait(event)):
                named = [event.call_id]
            call_ids.update(named)
            live_ids.update(named if is_live else ())
        if ended := [event.stamp for event, _ in events if event.stamp and event.type in ENDING_TYPES]:
            spanning = Q(ended_at=None) | Q(ended_at__gte=from_stamp(min(ended)))
            call_ids.update(revision.session.requests.filter(spanning).values_list("call_id", flat=True))
        settle(revision, call_ids, live_ids)


def settle_open(revision: Revision) -> None:
    """For when a session or thread is found to have ended, or a deleted session to exist after all."""
    unsettled = revision.session.requests.filter(Q(state__in=OPEN_STATES) | Q(closure=Closure.DELETED))
    settle(revision, set(unsettled.values_list("call_id", flat=True)))


def settle(revision: Revision, call_ids: Collection[str], live_ids: Collection[str] = ()) -> None:
    if not call_ids:
        return
    session = revision.session
    rows = list(session.events.filter(call_id__in=call_ids).exclude(call_id=""))
    if not rows:
        return
    since = min(row.position for row in rows) - _LISTED_EARLY_BY
    statuses = session.events.filter(category=Category.STATUS, position__gte=since, type__in=ENDING_TYPES)
    endings = [Event.read(log, json.loads(raw)) for log, raw in statuses.values_list("log", "raw")]
    events_of = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.pk):
        events_of[row.call_id].append(row.parsed)
    stored = {(request.call_id, request.kind): request for request in session.requests.filter(call_id__in=call_ids)}

    now = timezone.now()
    for call_id, events in events_of.items():
        for wait in waits(events, endings):
            request = stored.get((call_id, wait.kind)) or _opened(revision, wait, now)
            before = dict(vars(request))
            request.opened_at = from_stamp(wait.since) if wait.since else request.opened_at
            if request.due_at is None and call_id in live_ids:
                request.due_at = now + _grace(request, now)
            _conclude(revision, request, wait, now)
            outcomes.note_run(request, events)
            _admit(revision, request, now)
            if request.pk is None or any(before[name] != vars(request)[name] for name in before):
                save(revision, request)


def confirm_held(revision: Revision, log: str) -> None:
    """A log has been read to its end, so what still waits in it really waits."""
    held = revision.session.requests.filter(due_at=None)
    now = timezone.now()
    for request in held if log == PRIMARY else held.filter(thread_id=log):
        request.due_at = max(now, min(now, request.opened_at) + _grace(request, now))
        _admit(revision, request, now)
        save(revision, request)


def admit_due() -> None:
    """Moves the requests whose grace has run out into the inbox."""
    now = timezone.now()
    due = ToolRequest.objects.open().filter(in_inbox=False, due_at__lte=now, session__imported=False)
    if session_ids := set(due.values_list("session_id", flat=True)):
        with revising(session_ids) as revisions:
            for request in due.filter(session_id__in=revisions):
                _admit(revisions[request.session_id], request, now)
                save(revisions[request.session_id], request)


def admit_now(request: ToolRequest) -> None:
    """The rules have left it to a person."""
    if not request.in_inbox:
        with revising_one(request.session_id) as revision:
            request.refresh_from_db()
            request.in_inbox = True
            save(revision, request)


def save(revision: Revision, request: ToolRequest) -> None:
    request.change = revision.change
    request.save()
    revision.restate()
    announce(bus.INBOX)


def _grace(request: ToolRequest, now: datetime) -> timedelta:
    if request.kind == Kind.RESULT:
        return RESULT_GRACE
    return _RULES_GRACE if Rule.objects.in_force(now).exists() else timedelta()


def _opened(revision: Revision, wait: Wait, now: datetime) -> ToolRequest:
    call = wait.call
    return ToolRequest(
        session=revision.session,
        call_id=call.id,
        kind=wait.kind,
        thread_id=call.thread_id,
        agent_name=revision.agent_name(call.thread_id),
        tool_name=label(call.data.get("name")),
        raw_call=call.as_record(),
        opened_at=now,
    )


def _conclude(revision: Revision, request: ToolRequest, wait: Wait, now: datetime) -> None:
    if wait.answers:
        request.state, request.closure, request.problem = RequestState.ANSWERED, "", ""
        request.raw_answer = encode(wait.answers[0].data)
        request.answered_here = outcomes.is_our_answer(request, wait.answers)
    elif closure := wait.closure or _closure_without_event(revision, wait.call):
        request.state, request.closure, request.problem = RequestState.CLOSED, closure, ""
        request.raw_answer, request.answered_here = "{}", False
    else:
        # A key for another workspace makes every session look deleted. Nothing else ever reopens a request.
        if request.closure == Closure.DELETED:
            request.state, request.closure, request.ended_at = RequestState.PENDING, "", None
        return
    request.ended_at = from_stamp(wait.until) if wait.until else request.ended_at or now


def _closure_without_event(revision: Revision, call: Event) -> Closure | None:
    """History lacks the event of an archive, and a deleted session has no history."""
    if revision.session.deleted_at:
        return Closure.DELETED
    asked = call.stamp or 0
    owners = [(revision.session, Closure.SESSION_ENDED), (revision.threads.get(call.thread_id), Closure.THREAD_ENDED)]
    for owner, closure in owners:
        if owner and (
            owner.archived_at or (owner.reported_status == Status.TERMINATED and owner.status_stamp >= asked)
        ):
            return closure
    return None


def _admit(revision: Revision, request: ToolRequest, now: datetime) -> None:
    """Puts a request that is known to wait in the inbox, and one that is known to have ended in the audit."""
    if request.due_at is None or revision.session.imported:
        return
    if request.is_open:
        request.in_inbox = request.in_inbox or request.due_at <= now
    else:
        outcomes.record(request)
