"""Writes a session as JSON that imports again to the same state. Nothing in it depends on when it was written."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import connection, transaction

from dashboard.store.archive.parsing import FORMAT, WHEN_SAVED
from dashboard.store.models import RequestState, Session, SessionNote, ToolRequest
from dashboard.store.models.sessions import EVENTS_AT_ONCE, SessionOrThread
from dashboard.trace.decoding import decode
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import Json, encode
from dashboard.trace.secrets import mask


@contextmanager
def read_snapshot() -> Iterator[None]:
    """Every query inside sees the database as the first one did, and no writer waits."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    else:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock.
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def as_json(session: Session, *, exact: bool = True) -> Iterator[str]:
    """ASCII text, in pieces, with one event on each line."""

    def write(value: Json) -> str:
        return encode(value if exact else mask(value))

    threads = sorted(session.threads.all(), key=lambda thread: (thread.created_at, thread.thread_id))
    yield f'{{"format":{FORMAT},\n"session":{write(session.exact | {"id": session.pk})},\n"events":'
    yield from _log(session, PRIMARY, exact)
    yield ',\n"threads":['
    for number, thread in enumerate(threads):
        described = {name: value for name, value in thread.exact.items() if name != "events"} | {"id": thread.thread_id}
        yield f'{"," if number else ""}\n{write(described).removesuffix("}")},"events":'
        yield from _log(session, thread.thread_id, exact)
        yield "}"
    yield '],\n"requests":'
    requests = session.requests.defer("raw_call", "raw_answer").order_by("opened_at", "call_id", "kind")
    yield from _array(write(_request(request)) for request in requests.iterator(EVENTS_AT_ONCE))
    if notes := SessionNote.of(session.pk):
        yield ',\n"notes":'
        yield from _array(write(_note(note)) for note in notes)
    whole = {
        "title": session.exact_title or session.title,
        "budget_cents": session.budget_cents,
        "deleted_at": _time(session.deleted_at),
    }
    if session.missing_pages:
        whole["missing_pages"] = session.missing_pages
    observed = {
        "session": _observed(session) | whole,
        "threads": {thread.thread_id: _observed(thread) | {"is_child": thread.is_child} for thread in threads},
    }
    yield f',\n"observed":{write(observed)}}}\n'


def _log(session: Session, log: str, exact: bool) -> Iterator[str]:
    # Filtering by `thread_id` too changes no result, but lets the database use an index.
    events = session.events.filter(log=log, thread_id=log) if log else session.events.filter(log=log)
    records = events.order_by("position", "id").values_list("raw", flat=True).iterator(EVENTS_AT_ONCE)
    return _array(records if exact else (encode(mask(decode(raw))) for raw in records))


def _array(items: Iterable[str]) -> Iterator[str]:
    yield "["
    for number, item in enumerate(items):
        yield f"{',' if number else ''}\n{item}"
    yield "]"


def _observed(row: SessionOrThread) -> Json:
    return {
        "agent_name": row.agent_name,
        "status": row.reported_status,
        "status_stamp": row.status_stamp,
        "stop_reason": row.stop_reason,
        "cost_cents": row.cost_cents,
        "created_at": _time(row.created_at),
        "archived_at": _time(row.archived_at),
    }


def _request(request: ToolRequest) -> Json:
    state, closure = request.state, request.closure
    if closure == WHEN_SAVED:
        state, closure = RequestState.SENDING if request.decider_type else RequestState.PENDING, ""
    is_ours = state == RequestState.SENDING or request.answered_here
    decider = {"type": request.decider_type, "name": request.decider_name, "detail": request.decider_detail}
    return {
        "call_id": request.call_id,
        "kind": request.kind,
        "tool_name": request.tool_name,
        "state": state,
        "closure": closure,
        "opened_at": _time(request.opened_at),
        "ended_at": _time(request.ended_at),
        "decided_by": decider if is_ours else request.decided_by,
        "decided_at": _time(request.decided_at) if is_ours else None,
        "decision": request.decision if is_ours else None,
    }


def _note(note: SessionNote) -> Json:
    return {
        "by": note.author,
        "text": note.text,
        "event_id": note.event_id or None,
        "created_at": _time(note.created_at),
    }


def _time(when: datetime | None) -> str | None:
    return when.isoformat() if when else None
