"""Keeps each tool request equal to what the stored events say of its call."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from dashboard.runtime import bus
from dashboard.runtime.grouping import group_by
from dashboard.store import audit, models
from dashboard.store.approvals import outcomes
from dashboard.store.archive.parsing import WHEN_SAVED
from dashboard.store.database.changes import of_calls
from dashboard.store.database.prepared import Prepared, slot, slots
from dashboard.store.database.revisions import Revision, revising, revising_one
from dashboard.store.database.transactions import announce
from dashboard.store.ingest import crossposts, workflows
from dashboard.store.long_json import defer_long, with_long
from dashboard.store.models import AuditEntry, Backlog, Delivery, RequestState, Rule, Session, ToolRequest
from dashboard.store.models.requests import AWAITING_REPLY, OPEN_STATES
from dashboard.store.models.sessions import EVENTS_AT_ONCE
from dashboard.trace.decoding import decode
from dashboard.trace.events import PRIMARY, REPLIES, Category, Event
from dashboard.trace.fields import encode, from_stamp, label
from dashboard.trace.requests import (
    MAX_CANCELLATION_LAG,
    STATUS_TYPES,
    UNEXPLAINED,
    Closure,
    Kind,
    Wait,
    may_wait,
    waits,
)
from dashboard.trace.status import BUSY, Status

RESULT_GRACE = timedelta(seconds=3)
"""The user's own program usually answers a custom tool at once, and then no person is needed."""

_RULES_GRACE = timedelta(seconds=1)
"""A call that a rule decides should not flash through the inbox. One that no rule decides enters it at once."""

_MAX_IDLE_EVENT_LEAD = 60_000_000
"""An idle event can reach the primary before the call that it lists."""

_MAX_CALLS_AT_ONCE = 500
_OUTCOME_ACTIONS = ("request.answered", "request.closed", "request.ran", "request.reopened")
_NOT_AUDITED = Q(audited="") & ~Q(state__in=OPEN_STATES)


_EVENTS = Prepared(lambda: defer_long(models.Event.objects.filter(of_calls()).exclude(call_id="")))
_REQUESTS = Prepared(lambda: defer_long(ToolRequest.objects.filter(of_calls())))
_REQUESTED = Prepared(lambda: ToolRequest.objects.filter(call_id__in=slots("call_ids")).values_list("call_id"))
_STATUSES = Prepared(
    lambda: models.Event.objects.filter(
        session_id=slot("session_id"), category=Category.STATUS, position__gte=slot("since"), type__in=STATUS_TYPES
    ).values_list("log", "raw")
)


def settle_after(new_events: Mapping[Revision, Sequence[tuple[Event, bool]]]) -> None:
    """Settles the calls that newly stored events, each paired with whether it is live, can have affected."""
    naming = {
        revision: [(call_id, event, is_live) for event, is_live in events for call_id in _calls_named_by(event)]
        for revision, events in new_events.items()
    }
    named = {revision.session.pk: {call_id for call_id, _, _ in calls} for revision, calls in naming.items()}
    primary_ids = crossposts.primary_ids(named)
    all_named = set().union(*named.values())
    requested = {call_id for (call_id,) in _REQUESTED.rows(call_ids=all_named)} if all_named else set()
    for revision, events in new_events.items():
        call_ids: set[str] = set()
        live_ids: set[str] = set()
        for named_id, event, is_live in naming[revision]:
            call_id = primary_ids.get((revision.session.pk, named_id), named_id)
            is_reply = event.category in REPLIES
            if is_reply and call_id != named_id:
                crossposts.move_replies(revision, named_id, named_id, call_id)
            elif is_reply and call_id not in requested:
                continue
            call_ids.add(call_id)
            live_ids.update([call_id] if is_live else ())
        linked = _link_copies(revision, (event for event, _ in events))
        call_ids |= linked
        live_ids.update(linked if all(is_live for _, is_live in events) else ())
        if stamps := [event.stamp for event, _ in events if event.stamp and event.type in STATUS_TYPES]:
            spanning = Q(ended_at=None) | Q(ended_at__gte=from_stamp(min(stamps) - MAX_CANCELLATION_LAG))
            call_ids.update(revision.session.requests.filter(spanning).values_list("call_id", flat=True))
        settle(revision, call_ids, live_ids)


def settle_open(revision: Revision) -> None:
    """Derives the open requests again. Call it when a session or thread has ended, or a deleted session is back."""
    unsettled = revision.session.requests.filter(
        Q(state__in=OPEN_STATES) | Q(closure=Closure.DELETED) | (_NOT_AUDITED & Q(due_at__isnull=False))
    )
    settle(revision, set(unsettled.values_list("call_id", flat=True)))


def settle(revision: Revision, call_ids: Collection[str], live_ids: Collection[str] = ()) -> None:
    if not call_ids:
        return
    session = revision.session
    rows_of, statuses = _history(session, call_ids)
    if not rows_of:
        return
    stored = _stored_requests(session, call_ids)

    now = timezone.now()
    for call_id, rows in rows_of.items():
        events = [with_long(row).parsed for row in rows]
        for wait in waits(events, statuses):
            found = stored.pop((call_id, wait.kind), None)
            request = with_long(found) if found else _opened(revision, wait, now)
            before = _columns(request)
            request.opened_at = from_stamp(wait.since) if wait.since else request.opened_at
            _set_outcome(revision, request, wait, now)
            # An answer must name the primary log's id, so hold a subagent's copy until that id arrives or a read ends.
            if request.due_at is None and call_id in live_ids and wait.call.log == PRIMARY:
                request.due_at = now + _grace(request, now)
            # While an approval is only queued, an error result may be that of an interrupt that overtook it.
            is_queued = bool(wait.answers) and wait.answers[0].is_queued
            outcomes.note_run(request, [event for event in events if not (is_queued and event.is_error)])
            _admit(revision, request, now)
            if request.pk is None or _columns(request) != before:
                save(revision, request)
    for request in map(with_long, stored.values()):
        _discard(revision, request, now)


def rederive(revision: Revision, call_ids: Collection[str]) -> None:
    """Corrects requests from the events. Unlike `settle`, it keeps every decision and writes nothing to the audit."""
    session, now = revision.session, timezone.now()
    rows_of, statuses = _history(session, call_ids)
    stored = _stored_requests(session, call_ids)
    for call_id, rows in rows_of.items():
        events = [with_long(row).parsed for row in rows]
        for wait in waits(events, statuses):
            derived = _opened(revision, wait, now)
            request = with_long(stored.get((call_id, wait.kind), derived))
            before = _columns(request)
            request.thread_id, request.tool_name = derived.thread_id, derived.tool_name
            request.agent_name = derived.agent_name or request.agent_name
            request.opened_at = from_stamp(wait.since) if wait.since else request.opened_at
            _correct_outcome(revision, request, wait, now)
            is_queued = bool(wait.answers) and wait.answers[0].is_queued
            request.ran = outcomes.run_of(request, [event for event in events if not (is_queued and event.is_error)])
            if request.pk is None and not session.imported and session.backlog <= Backlog.THREADS:
                request.due_at, request.in_inbox = now, request.is_open  # No read is due that would admit it.
                request.audited = "" if request.is_open else outcomes.summary(request)
            if request.pk is None or _columns(request) != before:
                save(revision, request)


def _correct_outcome(revision: Revision, request: ToolRequest, wait: Wait, now: datetime) -> None:
    session = revision.session
    closure = _closure(revision, request, wait)
    if session.imported and wait.answers:  # Only its file knew who decided.
        credited = request.answered_here
        _set_outcome(revision, request, wait, now)
        request.answered_here = credited
    elif session.imported:
        if request.state != RequestState.CLOSED:
            request.state, request.closure = RequestState.CLOSED, closure or WHEN_SAVED
            revision.mark_errors_stale()
    elif wait.answers or closure:
        _set_outcome(revision, request, wait, now)
    elif request.audited:  # The audit has it as ended. Only a read of the log may reopen it.
        session.needs_rebuild = True
        session.mark_behind(now)
    elif not request.is_open:
        admission = request.due_at, request.in_inbox
        _reopen(request, now)
        request.due_at, request.in_inbox = admission


def confirm_held(revision: Revision, log: str) -> None:
    """Call it once a log is read to its end: no unread answer can exist, so its held requests go to the inbox."""
    session, now = revision.session, timezone.now()
    if log == PRIMARY and session.needs_rebuild:
        _rebuild(revision)
    held = defer_long(session.requests.filter(Q(due_at=None) | _NOT_AUDITED))
    for request in map(with_long, held if log == PRIMARY else held.filter(thread_id=log, due_at=None)):
        before = request.due_at, request.audited
        request.due_at = request.due_at or max(now, min(now, request.opened_at) + _grace(request, now))
        _admit(revision, request, now, is_log_read=log == PRIMARY)
        if before != (request.due_at, request.audited):
            save(revision, request)


def admit_due() -> None:
    """Moves the requests whose grace period has ended into the inbox."""
    now = timezone.now()
    due = ToolRequest.objects.open().filter(in_inbox=False, due_at__lte=now, session__imported=False)
    if session_ids := set(due.values_list("session_id", flat=True)):
        with revising(session_ids) as revisions:
            for request in due.filter(session_id__in=revisions).defer("raw_call"):
                _admit(revisions[request.session_id], request, now)
                save(revisions[request.session_id], request)


def admit_now(request: ToolRequest) -> None:
    """Puts the request in the inbox at once, since no rule decides it."""
    if not request.in_inbox:
        with revising_one(request.session_id) as revision:
            request.refresh_from_db()
            request.in_inbox = True
            save(revision, request)


def save(revision: Revision, request: ToolRequest) -> None:
    request.change = revision.change
    request.save()
    revision.mark_state_stale()
    announce(bus.INBOX)


def redraw(session_ids: Collection[str]) -> None:
    """Marks the sessions' open requests as changed, so that live pages draw their cards again."""
    with revising(session_ids) as revisions:
        for request in ToolRequest.objects.open().filter(session_id__in=revisions).defer("raw_call"):
            save(revisions[request.session_id], request)


def _history(session: Session, call_ids: Collection[str]) -> tuple[dict[str, list[models.Event]], list[Event]]:
    """Each call's stored events without their long JSON, and the status events that can bear on them."""
    rows = _EVENTS.models(session_id=session.pk, call_ids=call_ids)
    if not rows:
        return {}, []
    since = min(row.position for row in rows) - _MAX_IDLE_EVENT_LEAD
    statuses = [Event.read(log, decode(raw)) for log, raw in _STATUSES.rows(session_id=session.pk, since=since)]
    return group_by(sorted(rows, key=lambda row: row.pk), lambda row: row.call_id), statuses


def _stored_requests(session: Session, call_ids: Collection[str]) -> dict[tuple[str, str], ToolRequest]:
    """By call and kind, without their long JSON."""
    return {(each.call_id, each.kind): each for each in _REQUESTS.models(session_id=session.pk, call_ids=call_ids)}


def _columns(request: ToolRequest) -> list[object]:
    return [getattr(request, field.attname) for field in ToolRequest._meta.fields]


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


def _calls_named_by(event: Event) -> list[str]:
    if event.category is Category.STATUS:
        return event.blocking_calls
    return [event.call_id] if event.call_id and (event.category is not Category.CALL or may_wait(event)) else []


def _link_copies(revision: Revision, events: Iterable[Event]) -> set[str]:
    calls = (event for event in events if event.category is Category.CALL and may_wait(event))
    tools = {(call.thread_id, label(call.data.get("name"))) for call in calls if call.thread_id != PRIMARY}
    return {call_id for thread_id, tool in tools for call_id in crossposts.link(revision, thread_id, tool)}


def _rebuild(revision: Revision) -> None:
    """Derives the requests and workflow runs again from all of the session's events."""
    session = revision.session
    calls = (row.parsed for row in session.events.filter(category=Category.CALL).iterator(EVENTS_AT_ONCE))
    # Their inputs can be long, and are not needed here.
    waiting = [call.with_data(call.data | {"input": None}) for call in calls if may_wait(call)]
    _link_copies(revision, waiting)
    call_ids = list(dict.fromkeys(call.id for call in waiting))
    for start in range(0, len(call_ids), _MAX_CALLS_AT_ONCE):
        settle(revision, call_ids[start : start + _MAX_CALLS_AT_ONCE])
    workflows.count_open_runs(revision)
    session.needs_rebuild = False


def _set_outcome(revision: Revision, request: ToolRequest, wait: Wait, now: datetime) -> None:
    closure = _closure(revision, request, wait)
    if closure or wait.answers or not request.is_open:
        revision.mark_errors_stale()
    if wait.answers:
        if eraser := revision.eraser:  # Our decision is known by its text, which a purge may have erased on one side.
            request.raw_decision = eraser.json(request.raw_decision)
            wait = replace(wait, answers=[each.with_data(eraser.value(each.data)) for each in wait.answers])
        if outcomes.awaits_reply(request, wait.answers):
            return
        request.state, request.closure, request.problem = RequestState.ANSWERED, "", ""
        request.raw_answer = encode(wait.answers[0].data)
        outcomes.credit(request, wait.answers)
    elif closure:
        _close(request, closure)
    else:
        if not request.is_open:
            _reopen(request, now)
        return
    request.ended_at = from_stamp(wait.until) if wait.until else request.ended_at or now


def _closure(revision: Revision, request: ToolRequest, wait: Wait) -> Closure | None:
    if wait.closure and not (wait.closure in UNEXPLAINED and _awaits_echo(request)):
        return wait.closure
    return _closure_without_event(revision, wait.call)


def _close(request: ToolRequest, closure: Closure) -> None:
    request.state, request.closure, request.problem = RequestState.CLOSED, closure, ""
    request.raw_answer, request.answered_here = "{}", False


def _reopen(request: ToolRequest, now: datetime) -> None:
    """An idle event lists the call again, or its session was not deleted after all."""
    if request.audited:
        request.ended_at = None
        audit.record_request(audit.SYSTEM, "request.reopened", request)
    if request.closure == Closure.DELETED or _awaits_echo(request):
        request.due_at = request.due_at and now  # The deadline starts again.
    else:  # Held like a new request, since its answer may be in history that is not read yet.
        request.due_at, request.in_inbox = None, False
    request.state = RequestState.SENDING if _has_decision(request) else RequestState.PENDING
    request.closure, request.ended_at, request.audited = "", None, ""
    request.raw_answer, request.answered_here = "{}", False


def _has_decision(request: ToolRequest) -> bool:
    """The row keeps a decision that was withdrawn or given up, so only the audit says whether it is still valid."""
    entries = AuditEntry.objects.filter(session_id=request.session_id, call_id=request.call_id)
    steps = entries.filter(action__startswith="request.").exclude(action__in=_OUTCOME_ACTIONS).order_by("number")
    return request.decided_at is not None and steps.values_list("action", flat=True).last() == "request.decided"


def _awaits_echo(request: ToolRequest) -> bool:
    """The API has our answer, and may log it only after the call's result."""
    is_sent = request.delivery in (Delivery.ACCEPTED, *AWAITING_REPLY) and request.first_sent_at is not None
    return is_sent and not request.audited and _has_decision(request)


def _discard(revision: Revision, request: ToolRequest, now: datetime) -> None:
    """Removes a request made in error: for a call's second copy, or the result of a call that was never approved."""
    revision.mark_errors_stale()
    if request.decided_at is None:
        request.delete()
        revision.session.requests.filter(call_id=request.call_id).update(change=revision.change)
        revision.mark_state_stale()
        announce(bus.INBOX)
    elif request.is_open:
        _close(request, Closure.MOVED_ON)
        request.ended_at = now
        outcomes.record(request)
        save(revision, request)


def _closure_without_event(revision: Revision, call: Event) -> Closure | None:
    """Why a call has ended though no event says so: archiving logs no event, and deleting removes the log."""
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


def _admit(revision: Revision, request: ToolRequest, now: datetime, *, is_log_read: bool = False) -> None:
    """Puts a request that is known to wait in the inbox, and one that is known to have ended in the audit."""
    if request.due_at is None or revision.session.imported:
        return
    if request.is_open:
        request.in_inbox = request.in_inbox or request.due_at <= now
    elif request.audited or _is_outcome_certain(revision.session, request, is_log_read):
        outcomes.record(request)


def _is_outcome_certain(session: Session, request: ToolRequest, is_log_read: bool) -> bool:
    """The audit cannot be corrected, so it waits for the events that often follow and change an outcome."""
    if session.reported_status == Status.TERMINATED:
        return True
    if request.closure in UNEXPLAINED:  # A late answer is stamped when the turn ends.
        return is_log_read and session.reported_status not in BUSY
    may_be_from_interrupt = request.result == "error" and not request.answered_here
    return is_log_read or not may_be_from_interrupt
