"""Writes to the API, which has no idempotency key. Each is audited, sent once, and audited again with its outcome."""

import asyncio
import hashlib
import json
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.actions.errors import ActionError, Conflict
from dashboard.actions.remote import gateway
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.reuse import release_connection
from dashboard.store.database.transactions import writing
from dashboard.store.models import AuditEntry, Submission, Workspace
from dashboard.trace.dialect import Dialect
from dashboard.trace.fields import Json, encode, label
from dashboard.upstream.client import Client
from dashboard.upstream.errors import ApiError, repeating_if_asked

logger = logging.getLogger(__name__)

NOT_SENT, UNCONFIRMED = 502, 504

RENEW_SECONDS = 2.0
MAX_SILENCE = timedelta(seconds=10)
"""A write that has not been renewed for this long has lost its process."""
_MAX_KEY_AGE = timedelta(days=2)
_STOPPED = "Threadboard stopped before it had recorded the API's answer"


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
    refusal: str = "",
    keep: Callable[[Json], None] = lambda _reply: None,
    **details: Any,
) -> Json:
    """Returns the API's reply. The same write with the same `key` gets the first one's outcome, and sends nothing.

    Only the first is refused with `refusal`, if any, and runs `keep`, which stores the reply. A repeat would be
    refused for the state that the first one brought about, and would store a reply that has gone stale.
    """
    digest = _digest(actor, action, key or new_key(), session_id, details)
    audited = json.loads(gateway.redact_key(encode(details)))
    with writing():
        submission, is_first = Submission.objects.get_or_create(key=digest)
        if is_first:
            gateway.require_own_workspace()
            if refusal:
                raise Conflict(refusal)
            submission.entry = audit.record(actor, action, session_id=session_id, **audited).number
            submission.save()
    if not is_first:
        return _wait_for_reply(digest)

    try:
        reply = gateway.call(partial(_send_and_renew, digest, send))
        if _creates(action) and not label(reply.get("id")):
            raise ApiError("The API's reply has no id.")
    except BaseException as error:  # Includes the cancellation that comes when the server stops.
        failure = _failure(error)
        try:
            _record_failure(submission, failure)
        except DatabaseError:
            logger.exception("Could not record that a write failed")  # `end_abandoned` will call it unknown.
            connection.close()
        raise failure from None
    try:
        try:
            keep(reply)
        finally:
            _record_success(submission, reply)
    except Exception:
        # The usual answer to an error is to try again, which would do this twice.
        logger.exception("Could not store the reply to a write")
        connection.close()
        problem = "The API accepted this, but Threadboard then failed to store it. Do not send it again."
        raise WriteFailed(problem, UNCONFIRMED) from None
    return reply


def earlier_reply(actor: Actor, action: str, *, key: str, **details: Any) -> Json | None:
    """The outcome of the same write, if it was sent before. Ask before any read that could fail or delay a repeat."""
    digest = _digest(actor, action, key, "", details)
    return _wait_for_reply(digest) if Submission.objects.filter(key=digest).exists() else None


def end_abandoned() -> bool:
    """Records "unknown" for each write whose process died, and forgets old keys. Returns False: no work remains."""
    for submission in list(_abandoned()):
        _end_if_abandoned(submission)
    if (expired := Submission.objects.filter(made_at__lt=timezone.now() - _MAX_KEY_AGE)).exists():
        with writing():
            expired.delete()
    return False


def _digest(actor: Actor, action: str, key: str, session_id: str, details: Json) -> str:
    return hashlib.sha256(encode([key, actor.name, action, session_id, details]).encode()).hexdigest()


def _creates(action: str) -> bool:
    return action.endswith((".created", ".started"))


def _unfinished() -> QuerySet[Submission]:
    return Submission.objects.filter(raw_reply="", problem="")


def _abandoned() -> QuerySet[Submission]:
    return _unfinished().filter(alive_at__lt=timezone.now() - MAX_SILENCE)


def _end_if_abandoned(submission: Submission) -> None:
    with writing():
        if _abandoned().select_for_update().filter(key=submission.key).first():
            _record_failure(submission, _unknown(_STOPPED))


async def _send_and_renew(digest: str, send: Callable[[Client], Awaitable[Json]], client: Client) -> Json:
    sending = asyncio.ensure_future(repeating_if_asked(partial(send, client)))
    try:
        while not (await asyncio.wait([sending], timeout=RENEW_SECONDS))[0]:
            await sync_to_async(_renew)(digest)
        return sending.result()
    finally:
        sending.cancel()


def _renew(digest: str) -> None:
    with suppress(DatabaseError), writing():  # The request has left, so its answer is still worth waiting for.
        Submission.objects.filter(key=digest).update(alive_at=timezone.now())
    release_connection()


def _wait_for_reply(digest: str) -> Json:
    while not ((first := Submission.objects.get(key=digest)).raw_reply or first.problem):
        if first.alive_at < timezone.now() - MAX_SILENCE:
            _end_if_abandoned(first)
        release_connection()
        time.sleep(0.05)
    if first.problem:
        raise WriteFailed(first.problem, first.status)
    return json.loads(first.raw_reply)


def _failure(error: BaseException) -> WriteFailed:
    if isinstance(error, ApiError):
        cause = str(error).removesuffix(".")  # The API's own words may end with a full stop, or not.
        if error.may_have_arrived:
            return _unknown(cause)
        status = error.status if error.status in (400, 404, 409, 429) else NOT_SENT
        return WriteFailed(f"{cause}. Nothing was changed.", status)
    if isinstance(error, Exception):
        logger.error("A write to the API failed", exc_info=error)
        return _unknown(f"Threadboard failed ({type(error).__name__}), and its log has the details")
    return _unknown(_STOPPED)


def _unknown(cause: str) -> WriteFailed:
    return WriteFailed(f"{cause}. It may have happened all the same, so check before you try again.", UNCONFIRMED)


def _record_failure(submission: Submission, failure: WriteFailed) -> None:
    with writing():
        if _unfinished().filter(key=submission.key).update(problem=str(failure), status=failure.status):
            outcome = "unknown" if failure.may_have_happened else "refused"
            _audit_outcome(_audit_entry_of(submission), "action.failed", outcome=outcome, problem=str(failure))


def _record_success(submission: Submission, reply: Json) -> None:
    """Also replaces "unknown", for a process that was only paused and was taken for dead."""
    with writing():
        Submission.objects.filter(key=submission.key).update(raw_reply=encode(reply), problem="", status=0)
        attempt = _audit_entry_of(submission)
        created = {"id": label(reply.get("id"))} if _creates(attempt.action) else {}
        _audit_outcome(attempt, "action.done", **created)


def _audit_entry_of(submission: Submission) -> AuditEntry:
    """The entry that recorded the write. Submissions from before the `entry` column get a placeholder."""
    unnamed = AuditEntry(number=0, actor_type=audit.SYSTEM.type, actor_name=audit.SYSTEM.name)
    return AuditEntry.objects.defer("raw_details").filter(number=submission.entry).first() or unnamed


def _audit_outcome(attempt: AuditEntry, action: str, **details: Any) -> None:
    actor = Actor(attempt.actor_type, attempt.actor_name, attempt.actor_detail)
    session_id = details.get("id", "") if attempt.action == "session.started" else attempt.session_id
    audit.record(actor, action, session_id=session_id, of=attempt.action, entry=attempt.number, **details)
