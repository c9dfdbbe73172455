"""Connects to the API with the configured key. Pages and the follower spend from one read budget."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import TypeVar

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings

from dashboard.actions.errors import Conflict
from dashboard.actions.remote.shared_bucket import SharedBucket
from dashboard.store.database.reuse import release_connection
from dashboard.store.sync import workspace
from dashboard.trace.fields import Json, encode, sequence
from dashboard.trace.workspace import Mismatch, StoredWorkspace
from dashboard.upstream.bucket import Bucket
from dashboard.upstream.budget import Priority, ReadBudget
from dashboard.upstream.client import Client, Connection
from dashboard.upstream.errors import ApiError
from dashboard.upstream.redaction import decode_redacted, redact
from dashboard.upstream.routes.workspace import identify

T = TypeVar("T")

_checked_credentials: set[tuple[str, ...]] = set()
"""The credentials that this process has found to be for the database's workspace."""


def has_key() -> bool:
    return bool(settings.ANTHROPIC_API_KEY or settings.ANTHROPIC_AUTH_TOKEN)


def redact_key(text: str) -> str:
    return redact(text, configured_connection().secret)


def redact_event(event: Json) -> Json:
    """Finds the key where it is split across text blocks, which `redact_key` cannot."""
    if len(sequence(event.get("content"))) < 2:
        return event
    return decode_redacted(encode(event), configured_connection().secret)


def person_priority() -> Priority:
    """The urgency of every read that a page or a JSON route makes."""
    return Priority.PERSON


def configured_connection() -> Connection:
    return Connection(
        base_url=settings.ANTHROPIC_BASE_URL,
        api_key=settings.ANTHROPIC_API_KEY,
        auth_token=settings.ANTHROPIC_AUTH_TOKEN,
        token_file=settings.ANTHROPIC_AUTH_TOKEN_FILE,
        extra_betas=settings.THREADBOARD_EXTRA_BETAS,
        workspace_id=settings.THREADBOARD_WORKSPACE_ID,
    )


@asynccontextmanager
async def connected(connection: Connection | None = None) -> AsyncIterator[Client]:
    if not has_key():
        raise ApiError("No API key is set. Set ANTHROPIC_API_KEY, and start Threadboard again.", may_have_arrived=False)
    await sync_to_async(release_connection)()
    connection = connection or configured_connection()
    client = Client(connection, ReadBudget(_bucket(connection.base_url, settings.THREADBOARD_READS_PER_MINUTE)))
    try:
        yield client
    finally:
        await client.aclose()


def require_own_workspace() -> None:
    """Refuses an action while the API key belongs to another workspace than the database."""
    if mismatch := workspace.mismatch():
        raise Conflict(f"Nothing was changed. {mismatch.problem}")


def mark_key_checked(client: Client) -> None:
    _checked_credentials.add(_credentials(client))


def call(use: Callable[[Client], Awaitable[T]]) -> T:
    """Uses the API from synchronous code, which must not be inside a transaction. Raises `ApiError`.

    Nothing is read from another workspace than the database's, and nothing is written before the key was checked.
    """
    _raise_on_mismatch(workspace.mismatch())
    stored = workspace.stored()

    async def connect_and_use() -> T:
        async with connected() as client:
            client.workspace_id = stored.id
            client.before_write = partial(_check_key, client, stored)
            return await use(client)

    return async_to_sync(connect_and_use)()


async def _check_key(client: Client, stored: StoredWorkspace) -> None:
    """Checks the key's workspace. The follower has usually done so, unless it is another process or just started."""
    if _credentials(client) in _checked_credentials or not (stored.id or stored.has_sessions):
        return
    try:
        seen = await identify(client, person_priority, stored, sync_to_async(workspace.is_any_stored))
    except ApiError as error:
        error.may_have_arrived = False  # The write has not begun.
        raise
    _raise_on_mismatch(workspace.mismatch_with(stored, seen))
    mark_key_checked(client)


def _raise_on_mismatch(mismatch: Mismatch | None) -> None:
    if mismatch:
        raise ApiError(mismatch.problem, status=409, may_have_arrived=False)


def _credentials(client: Client) -> tuple[str, ...]:
    return client.workspace_id, client.connection.base_url, *client.connection.headers.values()


@cache
def _bucket(_base_url: str, per_minute: int) -> Bucket:
    return SharedBucket(per_minute) if settings.REDIS_URL else Bucket(per_minute)
