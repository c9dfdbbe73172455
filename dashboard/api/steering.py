"""Starts and steers sessions. A write that is repeated with the same `Idempotency-Key` header is sent once."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Router
from ninja.errors import HttpError

from dashboard.actions import starting, steering, writes
from dashboard.actions.errors import Invalid
from dashboard.actions.starting import Environment
from dashboard.api import sessions
from dashboard.api.auth import TokenRequest, admin, approver
from dashboard.api.inputs import Exact, Key
from dashboard.api.paging import Page
from dashboard.api.responses import Problem, respond
from dashboard.upstream.errors import ApiError

router = Router(tags=["sessions"])

_REFUSALS: dict[int, Any] = dict.fromkeys((400, 403, 404, 409, 422, 429, writes.NOT_SENT, writes.UNCONFIRMED), Problem)


class NewSession(Exact):
    agent_id: str
    environment_id: str
    title: str | None = None
    message: str | None = None
    budget_cents: int | None = None


class Message(Exact):
    text: str
    interrupt: bool = False


class Interrupt(Exact):
    thread_id: str | None = None


class Budget(Exact):
    budget_cents: int


class NewEnvironment(Exact):
    name: str = starting.DEFAULT_ENVIRONMENT


@dataclass
class Accepted:
    session_id: str


@dataclass
class HalfStarted(Problem):
    session_id: str


# On the router that has `GET /sessions`, since one path cannot be shared between two.
@sessions.router.post("/sessions", response={201: sessions.Session, **_REFUSALS})
def start_session(request: TokenRequest, body: NewSession, key: Key = "") -> HttpResponse:
    """An error with a `session_id` means that the session was created, and that its first message failed."""
    try:
        session_id = starting.start_session(
            approver(request),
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


@router.post("/sessions/{session_id}/messages", response={202: Accepted, **_REFUSALS})
def send_message(request: TokenRequest, session_id: str, body: Message, key: Key = "") -> HttpResponse:
    """Sends the coordinator a message. With `interrupt`, every thread is stopped first."""
    steering.send_message(approver(request), session_id, body.text, key=key, interrupting=body.interrupt)
    return respond(Accepted(session_id), 202)


@router.post("/sessions/{session_id}/interrupt", response={202: Accepted, **_REFUSALS})
def interrupt(request: TokenRequest, session_id: str, body: Interrupt = Interrupt(), key: Key = "") -> HttpResponse:  # noqa: B008
    """Stops one thread, or all of them."""
    if body.thread_id == "":
        raise Invalid("thread_id is empty. Leave it out to interrupt every thread.")
    steering.interrupt(approver(request), session_id, body.thread_id or "", key=key)
    return respond(Accepted(session_id), 202)


@router.post("/sessions/{session_id}/budget", response={200: sessions.Session, **_REFUSALS})
def change_budget(request: TokenRequest, session_id: str, body: Budget, key: Key = "") -> HttpResponse:
    """Replaces the budget. A session that had run out goes on."""
    steering.change_budget(approver(request), session_id, body.budget_cents, key=key)
    return sessions.get_session(request, session_id)


@router.post("/sessions/{session_id}/archive", response={200: sessions.Session, **_REFUSALS})
def archive_session(request: TokenRequest, session_id: str, key: Key = "") -> HttpResponse:
    steering.archive_session(approver(request), session_id, key=key)
    return sessions.get_session(request, session_id)


@router.post("/sessions/{session_id}/threads/{thread_id}/archive", response={200: sessions.Session, **_REFUSALS})
def archive_thread(request: TokenRequest, session_id: str, thread_id: str, key: Key = "") -> HttpResponse:
    steering.archive_thread(approver(request), session_id, thread_id, key=key)
    return sessions.get_session(request, session_id)


@router.get("/environments", response={200: Page[Environment], writes.NOT_SENT: Problem}, tags=["environments"])
def list_environments(request: HttpRequest) -> HttpResponse:
    """The unarchived ones, read from the API, all on one page."""
    try:
        return respond({"data": starting.list_environments(), "next_page": None})
    except ApiError as error:
        raise HttpError(writes.NOT_SENT, str(error)) from None


@router.post("/environments", response={201: Environment, **_REFUSALS}, tags=["environments"])
def create_environment(request: TokenRequest, body: NewEnvironment, key: Key = "") -> HttpResponse:
    """Creates a cloud sandbox with the API's default settings."""
    return respond(starting.create_environment(admin(request, "create an environment"), body.name, key=key), 201)
