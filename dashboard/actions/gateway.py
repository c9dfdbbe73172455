"""The way to the API, as the settings describe it. Pages and the follower spend from one read budget."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import TypeVar

from asgiref.sync import async_to_sync
from django.conf import settings

from dashboard.actions.shared_bucket import SharedBucket
from dashboard.upstream.bucket import Bucket
from dashboard.upstream.budget import Priority, ReadBudget
from dashboard.upstream.client import Client, Connection
from dashboard.upstream.errors import ApiError
from dashboard.upstream.redaction import redact

T = TypeVar("T")


def has_key() -> bool:
    return bool(settings.ANTHROPIC_API_KEY or settings.ANTHROPIC_AUTH_TOKEN)


def without_key(text: str) -> str:
    return redact(text, settings.ANTHROPIC_API_KEY or settings.ANTHROPIC_AUTH_TOKEN)


def for_a_person() -> Priority:
    """The urgency of every read that a page or a JSON route makes."""
    return Priority.PERSON


def configured_connection() -> Connection:
    return Connection(
        base_url=settings.ANTHROPIC_BASE_URL,
        api_key=settings.ANTHROPIC_API_KEY,
        auth_token=settings.ANTHROPIC_AUTH_TOKEN,
        extra_betas=settings.THREADBOARD_EXTRA_BETAS,
        workspace_id=settings.THREADBOARD_WORKSPACE_ID,
    )


@asynccontextmanager
async def connected(connection: Connection | None = None) -> AsyncIterator[Client]:
    if not has_key():
        raise ApiError("No API key is set. Set ANTHROPIC_API_KEY, and start Threadboard again.", may_have_arrived=False)
    connection = connection or configured_connection()
    client = Client(connection, ReadBudget(_bucket(connection.base_url, settings.THREADBOARD_READS_PER_MINUTE)))
    try:
        yield client
    finally:
        await client.close()


def call(use: Callable[[Client], Awaitable[T]]) -> T:
    """Uses the API from synchronous code, which must not be inside a transaction. Raises `ApiError`."""

    async def connect_and_use() -> T:
        async with connected() as client:
            return await use(client)

    return async_to_sync(connect_and_use)()


@cache
def _bucket(_base_url: str, per_minute: int) -> Bucket:
    return SharedBucket(per_minute) if settings.REDIS_URL else Bucket(per_minute)
