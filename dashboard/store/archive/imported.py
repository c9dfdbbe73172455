"""Gives an imported session what its file knows beyond the events: objects, statuses, and who decided."""

from dataclasses import replace
from typing import Any

from dashboard.store.approvals import requests
from dashboard.store.archive.parsing import MADE_UP_ID, WHEN_SAVED, Saved
from dashboard.store.database.revisions import Revision
from dashboard.store.ingest import context
from dashboard.store.models import RequestState, Session, SessionNote, ToolRequest
from dashboard.store.models.sessions import SessionOrThread
from dashboard.store.purging.erasers import current_eraser
from dashboard.trace import dialect
from dashboard.trace.fields import Json, cents, encode, label, mapping, moment, storable, to_stamp
from dashboard.trace.requests import Closure
from dashboard.trace.status import Status


def without_purged(saved: Saved) -> Saved:
    """Leaves the events to ingest."""
    if not (eraser := current_eraser()):
        return saved
    parts = ("session", "threads", "requests", "observed", "notes")
    return replace(saved, **{name: eraser.value(getattr(saved, name)) for name in parts})


def describe(revision: Revision, saved: Saved) -> None:
    """Call it once the events are stored."""
    if not saved.is_bare:
        _describe_objects(revision, saved)
    elif saved.id.startswith(MADE_UP_ID):  # Events alone must not overwrite an export's objects.
        _describe_from_events(revision.session, saved.session)
    revision.mark_state_stale()
    requests.settle_open(revision)


def _describe_from_events(session: Session, made_up: Json) -> None:
    """The part of the log that starts first knows best, and any other only fills its gaps."""
    start = moment(made_up.get("created_at"))
    session.created_at = min(session.created_at, start or session.created_at)
    is_earliest = start == session.created_at
    if session.raw == "{}" or is_earliest:
        session.raw = encode(made_up)
    if (name := label(mapping(made_up.get("agent")).get("name"))) and (is_earliest or not session.agent_name):
        session.agent_name = name
    # A title with a stamp was set by an event.
    if (title := label(made_up.get("title"))) and (not session.title or (is_earliest and not session.title_stamp)):
        session.set_title(title)


def _describe_objects(revision: Revision, saved: Saved) -> None:
    session = revision.session
    session.agent_name = label(mapping(saved.session.get("agent")).get("name"))
    updated_at = moment(saved.session.get("updated_at")) or session.created_at
    session.active_at = max(session.active_at, updated_at)
    context.describe(session, saved.session, to_stamp(updated_at))
    observed = mapping(saved.observed.get("session"))
    _describe_row(session, saved.session, observed)
    if observed:
        session.set_title(label(observed.get("title")))
        session.budget_cents = _count(observed.get("budget_cents"))
        session.deleted_at = moment(observed.get("deleted_at"))
    else:
        session.set_title(session.exact_title or session.title or label(saved.session.get("title")))
        session.budget_cents = session.budget_cents or cents(mapping(saved.session.get("budget")).get("max_list_cost"))
    for data in saved.threads:
        thread = revision.thread(label(data["id"]), moment(data.get("created_at")) or session.active_at)
        observed = mapping(mapping(saved.observed.get("threads")).get(thread.thread_id))
        thread.agent_name = dialect.thread_agent_name(data) or thread.agent_name
        thread.is_child |= bool(data.get("parent_thread_id") or observed.get("is_child"))
        thread.note_workflow_run(data)
        _describe_row(thread, data, observed)


def credit(revision: Revision, listed: list[Json]) -> None:
    """The events say how each request was answered. The file adds by whom, and when one without an event ended."""
    by_call = _by_call(listed)
    for request in revision.session.requests.filter(call_id__in={call_id for call_id, _ in by_call}):
        if data := by_call.get((request.call_id, request.kind)):
            _credit(request, data)
            request.change = revision.change
            request.save()
            revision.mark_errors_stale()


def has_new_decisions(saved: Saved) -> bool:
    """Whether the file says who answered a call that is stored without that. Undelivered decisions show no order."""
    credited = {key for key, data in _by_call(saved.requests).items() if _was_answered_here(data)}
    uncredited = ToolRequest.objects.filter(session_id=saved.id, state=RequestState.ANSWERED, answered_here=False)
    return not credited.isdisjoint(uncredited.values_list("call_id", "kind"))


def new_notes(saved: Saved) -> list[SessionNote]:
    """The file's notes that are not stored yet."""
    stored = {(note.created_at, note.text) for note in SessionNote.of(saved.id)}
    listed = (
        SessionNote(
            session_id=saved.id,
            event_id=label(data.get("event_id")),
            author=label(data.get("by")),
            text=storable(data["text"]),
            created_at=created_at,
        )
        for data in saved.notes
        if (created_at := moment(data["created_at"]))
    )
    return [note for note in listed if (note.created_at, note.text) not in stored]


def add_notes(revision: Revision, saved: Saved) -> None:
    for note in new_notes(saved):
        note.change = revision.change
        note.save()


def close_open_requests(revision: Revision) -> None:
    """Nobody can answer an imported session's calls."""
    revision.session.requests.open().update(state=RequestState.CLOSED, closure=WHEN_SAVED, change=revision.change)
    revision.mark_state_stale()


def _describe_row(row: SessionOrThread, data: Json, observed: Json) -> None:
    row.raw = encode(data)
    row.archived_at = moment(observed.get("archived_at") or data.get("archived_at"))
    listed_cost = cents(mapping(data.get("usage")).get("list_cost"))
    row.cost_cents = max(row.cost_cents, listed_cost or 0, _count(observed.get("cost_cents")) or 0)
    if observed:
        row.agent_name, row.stop_reason = label(observed.get("agent_name")), label(observed.get("stop_reason"))
        row.created_at = moment(observed.get("created_at")) or row.created_at
        status, stamp = observed.get("status"), _count(observed.get("status_stamp")) or 0
    else:
        status = Status.TERMINATED if row.archived_at else data.get("status")
        stamp = to_stamp(moment(data.get("updated_at")) or row.created_at)
    if status in list(Status) and (observed or row.archived_at or stamp > row.status_stamp):
        row.reported_status, row.status_stamp = str(status), stamp


def _by_call(listed: list[Json]) -> dict[tuple[str, str], Json]:
    return {(label(data.get("call_id")), label(data.get("kind"))): data for data in listed}


def _credit(request: ToolRequest, data: Json) -> None:
    if request.state != RequestState.ANSWERED and data.get("closure") in list(Closure):
        request.state, request.closure = RequestState.CLOSED, data["closure"]
    request.opened_at = moment(data.get("opened_at")) or request.opened_at
    request.ended_at = moment(data.get("ended_at")) or request.ended_at
    decider = _our_decider(data)
    request.answered_here = request.state == RequestState.ANSWERED and _was_answered_here(data)
    request.decider_type, request.decider_name = label(decider.get("type")), label(decider.get("name"))
    request.decider_detail = label(decider.get("detail"))
    request.decided_at = moment(data.get("decided_at"))
    request.raw_decision = encode(mapping(data.get("decision")))


def _our_decider(data: Json) -> Json:
    decider = mapping(data.get("decided_by"))
    return {} if label(decider.get("type")) in ("", "outside") else decider


def _was_answered_here(data: Json) -> bool:
    return data.get("state") == RequestState.ANSWERED and bool(_our_decider(data))


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**62 else None
