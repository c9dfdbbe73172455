"""Starts and steers sessions. A write that is repeated with the same `Idempotency-Key` header is sent once."""

from dataclasses import dataclass

from django.http import HttpResponse
from ninja import Router

from dashboard.actions.errors import Invalid
from dashboard.actions.permissions import Permission
from dashboard.actions.remote import starting, steering
from dashboard.api import sessions
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import IdempotencyKey, StrictBody
from dashboard.api.common.responses import WRITE_ERRORS, Problem, respond

router = Router(tags=["sessions"], auth=Bearer(Permission.STEER))


class NewSession(StrictBody):
    agent_id: str
    environment_id: str
    title: str | None = None
    message: str | None = None
    budget_cents: int | None = None


class Message(StrictBody):
    text: str
    interrupt: bool = False


class Interrupt(StrictBody):
    thread_id: str | None = None


class NoFields(StrictBody):
    """Archiving is for good, so a body that seems to narrow it must not be ignored."""


_EVERY_THREAD, _NO_FIELDS = Interrupt(), NoFields()


class Budget(StrictBody):
    budget_cents: int | None


@dataclass
class Accepted:
    session_id: str
    open_workflow_runs: int


@dataclass
class HalfStarted(Problem):
    session_id: str


# On the router that has `GET /sessions`, since Ninja cannot share one path between two routers.
@sessions.router.post("/sessions", auth=Bearer(Permission.STEER), response={201: sessions.Session, **WRITE_ERRORS})
def start_session(request: TokenRequest, body: NewSession, key: IdempotencyKey = "") -> HttpResponse:
    """An error with a `session_id` means that the session was created, and that its first message failed."""
    try:
        session_id = starting.start_session(
            request.auth,
            body.agent_id,
            body.environment_id,
            title=body.title or "",
            message=body.message or "",
            budget_cents=body.budget_cents,
            key=key,
        )
    except starting.StartedWithoutMessage as failure:
        return respond(HalfStarted(str(failure), failure.session_id), failure.status)
    response = sessions.get_session(request, session_id)
    response.status_code = 201
    return response


@router.post("/sessions/{session_id}/messages", response={202: Accepted, **WRITE_ERRORS})
def send_message(request: TokenRequest, session_id: str, body: Message, key: IdempotencyKey = "") -> HttpResponse:
    """Sends the coordinator a message. With `interrupt`, the session is interrupted first."""
    open_runs = steering.send_message(request.auth, session_id, body.text, key=key, interrupting=body.interrupt)
    return respond(Accepted(session_id, open_runs), 202)


@router.post("/sessions/{session_id}/interrupt", response={202: Accepted, **WRITE_ERRORS})
def interrupt(
    request: TokenRequest, session_id: str, body: Interrupt = _EVERY_THREAD, key: IdempotencyKey = ""
) -> HttpResponse:
    """Stops one thread, or all of them, but no workflow run: `open_workflow_runs` says how many go on."""
    if body.thread_id == "":
        raise Invalid("thread_id is empty. Leave it out to interrupt every thread.")
    open_runs = steering.interrupt(request.auth, session_id, body.thread_id or "", key=key)
    return respond(Accepted(session_id, open_runs), 202)


@router.post("/sessions/{session_id}/budget", response={200: sessions.Session, **WRITE_ERRORS})
def change_budget(request: TokenRequest, session_id: str, body: Budget, key: IdempotencyKey = "") -> HttpResponse:
    """Replaces the budget, or with null removes it for good. A session that had run out goes on."""
    steering.change_budget(request.auth, session_id, body.budget_cents, key=key)
    return sessions.get_session(request, session_id)


@router.post("/sessions/{session_id}/archive", response={200: sessions.Session, **WRITE_ERRORS})
def archive_session(
    request: TokenRequest, session_id: str, body: NoFields = _NO_FIELDS, key: IdempotencyKey = ""
) -> HttpResponse:
    steering.archive_session(request.auth, session_id, key=key)
    return sessions.get_session(request, session_id)


@router.post("/sessions/{session_id}/threads/{thread_id}/archive", response={200: sessions.Session, **WRITE_ERRORS})
def archive_thread(
    request: TokenRequest, session_id: str, thread_id: str, body: NoFields = _NO_FIELDS, key: IdempotencyKey = ""
) -> HttpResponse:
    steering.archive_thread(request.auth, session_id, thread_id, key=key)
    return sessions.get_session(request, session_id)
