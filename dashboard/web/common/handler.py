"""Django's request handler, made to share one interpreter with the follower."""

import asyncio
from contextlib import nullcontext
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase
from starlette.types import Message, Receive

_POLLED = ("/api/v1/requests", "/api/v1/sessions")
MAX_CONCURRENT_POLLS = 2
"""Threads share the interpreter evenly, so dozens of polling scripts would leave the follower next to nothing."""


class Handler(ASGIHandler):
    """Runs a request's middleware and view in one go.

    Django would go back to the event loop around each middleware, some twenty times, and wait there behind the streams.
    """

    def __init__(self) -> None:
        super().__init__()
        self._polls = asyncio.Semaphore(MAX_CONCURRENT_POLLS)

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        await super().handle(scope, receive if scope["method"] in ("GET", "HEAD") else _body_only(receive), send)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        async with self._polls if request.method == "GET" and request.path.startswith(_POLLED) else nullcontext():
            return await sync_to_async(self.get_response)(request)


def _body_only(receive: Receive) -> Receive:
    """Hides a disconnect that follows the whole body. Django would cancel the view, and leave its change half made."""
    has_body = False

    async def receive_body() -> Message:
        nonlocal has_body
        if has_body:
            await asyncio.Future()  # Django cancels this wait once it has sent the response.
        message = await receive()
        has_body = not message.get("more_body")
        return message

    return receive_body
