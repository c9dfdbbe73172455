"""Steers a session that exists: messages, interrupts, its budget and archiving. `key` is as in `writes.send_once`."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.utils import timezone

from dashboard.actions.errors import Invalid, NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import writes
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.revisions import revising
from dashboard.store.database.transactions import writing
from dashboard.store.ingest import snapshots, workflows
from dashboard.store.ingest.storing import Batch, ingest
from dashboard.store.models import AuditEntry, Session, Thread
from dashboard.trace.events import PRIMARY, Event
from dashboard.trace.fields import Json, dollars, label, mapping, sequence
from dashboard.trace.steering import SteeringState
from dashboard.upstream.routes import steering as api

MAX_MESSAGE_LENGTH = 100_000
MAX_BUDGET_CENTS = 100_000_000
_MAX_INTERRUPT_LAG = timedelta(seconds=30)


def steering_state(session: Session, earlier: SteeringState | None = None) -> SteeringState:
    state = SteeringState(
        session.state,
        session.status,
        session.stop_reason,
        imported=session.imported,
        has_budget=session.budget_cents is not None,
        open_runs=session.open_workflow_runs,
    )
    # The stored object is large and often deferred, so it is read only while a call waits for an answer.
    if not state.owes_answer:
        return state
    if earlier and earlier.owes_answer:
        return replace(state, async_tools=earlier.async_tools)
    return replace(state, async_tools=mapping(session.exact.get("async_tools")).get("type") == "enabled")


def check_message(text: str) -> None:
    if not text.strip():
        raise Invalid("Write a message first.")
    if len(text) > MAX_MESSAGE_LENGTH:
        raise Invalid(f"A message has at most {MAX_MESSAGE_LENGTH:,} characters, and this one has {len(text):,}.")


def check_budget(cents: int) -> None:
    if not 0 < cents <= MAX_BUDGET_CENTS:
        raise Invalid(f"A budget is between $0.01 and ${MAX_BUDGET_CENTS // 100:,}.")


def send_message(actor: Actor, session_id: str, text: str, *, key: str, interrupting: bool = False) -> int:
    """With `interrupting`, one request interrupts the session and gives the coordinator the message.

    Returns how many workflow runs are open.
    """
    require(actor, Permission.STEER)
    check_message(text)
    session = find_session(session_id)
    state = steering_state(session)
    if interrupting:
        events = [api.interrupt(), api.message(text)]
        _send(actor, "session.interrupted", session, events, state.why_no_interrupt, key=key, message=text)
    else:
        may_have_stopped_waiting = state.owes_answer and _was_just_interrupted(session)
        refusal = state.why_no_interrupt if may_have_stopped_waiting else state.why_no_message
        _send(actor, "session.messaged", session, [api.message(text)], refusal, key=key, message=text)
    return state.open_runs


def interrupt(actor: Actor, session_id: str, thread_id: str = "", *, key: str, reason: str = "") -> int:
    """Stops one thread, or all but those of workflow runs. Returns how many workflow runs keep running."""
    require(actor, Permission.STEER)
    session = find_session(session_id)
    state = steering_state(session)
    refusal, about = state.why_no_interrupt, {"reason": reason} if reason else {}
    if thread_id:
        thread = find_thread(session, thread_id)
        in_open_run = thread.thread_id in workflows.threads_of_open_runs(session)
        refusal = state.why_no_thread_interrupt(thread.status, writes.dialect(), in_open_run=in_open_run)
        about["thread"] = thread.thread_id
    _send(actor, "session.interrupted", session, [api.interrupt(thread_id)], refusal, key=key, **about)
    return state.open_runs


def change_budget(actor: Actor, session_id: str, cents: int | None, *, key: str) -> None:
    """None removes the budget for good. A session that was out of budget resumes by itself."""
    require(actor, Permission.STEER)
    if cents is not None:
        check_budget(cents)
    session = find_session(session_id)
    too_low = f"The budget must be above the {dollars(session.cost_cents)} that this session has spent."
    writes.send_once(
        actor,
        "session.budget_changed" if cents else "session.budget_removed",
        lambda client: api.change_budget(client, session.id, cents),
        key=key,
        session_id=session.id,
        refusal=steering_state(session).why_no_budget or (too_low if cents and cents <= session.cost_cents else ""),
        keep=session_saver(),
        budget_cents=cents,
    )


def archive_session(actor: Actor, session_id: str, *, key: str) -> None:
    require(actor, Permission.STEER)
    session = find_session(session_id)
    writes.send_once(
        actor,
        "session.archived",
        lambda client: api.archive_session(client, session.id),
        key=key,
        session_id=session.id,
        refusal=steering_state(session).why_no_archive,
        keep=session_saver(),
    )


def archive_thread(actor: Actor, session_id: str, thread_id: str, *, key: str) -> None:
    require(actor, Permission.STEER)
    session, asked_at = find_session(session_id), timezone.now()
    thread = find_thread(session, thread_id)
    in_open_run = thread.thread_id in workflows.threads_of_open_runs(session)
    refusal = steering_state(session).why_no_thread_archive(
        thread.status, writes.dialect(), is_child=thread.is_child, in_open_run=in_open_run
    )
    writes.send_once(
        actor,
        "thread.archived",
        lambda client: api.archive_thread(client, session.id, thread.thread_id),
        key=key,
        session_id=session.id,
        refusal=refusal,
        keep=lambda archived: snapshots.record_threads(session.id, [archived], asked_at),
        thread=thread.thread_id,
    )


def session_saver() -> Callable[[Json], None]:
    """Returns a function that stores the session in the API's reply. Call this before sending the request."""
    asked_at = timezone.now()
    return lambda session: snapshots.record_sessions([session], asked_at)


def _send(
    actor: Actor, action: str, session: Session, events: list[Json], refusal: str, *, key: str, **details: Any
) -> None:
    def keep(reply: Json) -> None:
        _store_sent_messages(session.id, reply)
        if session.open_workflow_runs and api.interrupt() in events:
            with writing():
                audit.record(actor, "workflow.not_stopped", session_id=session.id, open_runs=session.open_workflow_runs)

    writes.send_once(
        actor,
        action,
        lambda client: api.send_events(client, session.id, events),
        key=key,
        session_id=session.id,
        refusal=refusal,
        keep=keep,
        **details,
    )


def _store_sent_messages(session_id: str, reply: Json) -> None:
    """Stores the messages that the API echoed. Only those with an id can be matched with the log's copy later."""
    echoes = map(mapping, sequence(reply.get("data")))
    messages = [
        Event.read(PRIMARY, echo) for echo in echoes if echo.get("type") == "user.message" and label(echo.get("id"))
    ]
    ingest([Batch(session_id, messages, is_live=True)])
    # A long-idle session has no stream. Setting `woke_at` makes the follower open one.
    with revising([session_id]) as revisions:
        for revision in revisions.values():
            revision.session.woke_at = timezone.now()
            revision.mark_state_stale()


def _was_just_interrupted(session: Session) -> bool:
    """After an interrupt, calls may stop waiting before their events arrive, so the stored state may be stale."""
    entries = AuditEntry.objects.filter(session_id=session.id, action="session.interrupted")
    return entries.filter(at__gt=timezone.now() - _MAX_INTERRUPT_LAG).exists()


def find_session(session_id: str) -> Session:
    session = Session.objects.defer("raw").filter(pk=session_id).first()
    if session is None:
        raise NotFound("There is no such session.")
    return session


def find_thread(session: Session, thread_id: str) -> Thread:
    thread = session.threads.defer("raw").filter(thread_id=thread_id).first()
    if thread is None:
        raise NotFound("This session has no such thread.")
    return thread
