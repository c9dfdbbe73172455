"""Writes to the API that have no idempotency key: each is recorded, then sent once, and never retried."""

import hashlib
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from dashboard.actions import gateway
from dashboard.actions.errors import ActionError
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.models import Submission, Workspace
from dashboard.store.transactions import writing
from dashboard.trace.dialect import Dialect
from dashboard.trace.fields import Json, encode, label
from dashboard.upstream.client import Client
from dashboard.upstream.errors import ApiError

NOT_SENT, UNCONFIRMED = 502, 504

_KEPT_FOR = timedelta(days=2)
_LONGEST_WRITE = timedelta(seconds=45)


class WriteFailed(ActionError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_have_happened(self) -> bool:
        return self.status == UNCONFIRMED


def new_key() -> str:
    """For a form's hidden field. A form that is shown again after a failure needs a new one."""
    return secrets.token_urlsafe(16)


def dialect() -> Dialect:
    chosen = settings.THREADBOARD_DIALECT
    return Dialect((Workspace.get().dialect or Dialect.CURRENT) if chosen == "auto" else chosen)


def send_once(
    actor: Actor,
    action: str,
    send: Callable[[Client], Awaitable[Json]],
    *,
    key: str,
    session_id: str = "",
    check: Callable[[], None] = lambda: None,
    keep: Callable[[Json], None] = lambda _reply: None,
    **details: Any,
) -> Json:
    """Returns the API's reply. The same write with the same `key` gets the first one's outcome, and sends nothing.

    Only the first runs `check`, which may refuse the write, and `keep`, which stores the reply. A repeat would be
    refused for the state that the first one brought about, and would store a reply that has gone stale.
    """
    key = hashlib.sha256(encode([key or new_key(), actor.name, action, session_id, details]).encode()).hexdigest()
    with writing():
        Submission.objects.filter(made_at__lt=timezone.now() - _KEPT_FOR).delete()
        _, is_first = Submission.objects.get_or_create(key=key)
        if is_first:
            check()
            entry = audit.record(actor, action, session_id=session_id, **details)
    if not is_first:
        return _outcome_of_first(key)

    about: Json = {"of": action, "entry": entry.number}
    try:
        reply = gateway.call(send)
    except ApiError as error:
        failure = _failure(error)
        with writing():
            Submission.objects.filter(key=key).update(problem=str(failure), status=failure.status)
            audit.record(actor, "action.failed", session_id=session_id, problem=str(failure), **about)
        raise failure from None
    with _already_sent():
        if action.endswith((".created", ".started")):  # Only now is it known what was made.
            made = label(reply.get("id"))
            in_session = made if action == "session.started" else ""
            with writing():
                audit.record(actor, "action.done", session_id=in_session, id=made, **about)
        try:
            keep(reply)
        finally:
            with writing():
                Submission.objects.filter(key=key).update(raw_reply=encode(reply))
    return reply


@contextmanager
def _already_sent() -> Iterator[None]:
    """The usual answer to an outage is to try again, which would do this twice."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        connection.close()
        problem = "The API accepted this, but Threadboard's database then failed. Do not send it again."
        raise WriteFailed(problem, UNCONFIRMED) from error


def _failure(error: ApiError) -> WriteFailed:
    cause = str(error).removesuffix(".")  # The API's own words may end with a full stop, or not.
    if error.may_have_arrived:
        return WriteFailed(f"{cause}. It may have happened all the same, so check before you try again.", UNCONFIRMED)
    return WriteFailed(
        f"{cause}. Nothing was changed.", error.status if error.status in (400, 404, 409, 429) else NOT_SENT
    )


def _outcome_of_first(key: str) -> Json:
    while not ((first := Submission.objects.get(key=key)).raw_reply or first.problem):
        if timezone.now() > first.made_at + _LONGEST_WRITE:
            raise WriteFailed("This was sent before, and no reply came. Check before you try again.", UNCONFIRMED)
        time.sleep(0.05)
    if first.problem:
        raise WriteFailed(first.problem, first.status)
    return json.loads(first.raw_reply)
