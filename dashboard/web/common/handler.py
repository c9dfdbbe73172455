"""Django's request handler, changed for a busy event loop, and so that a write finishes even if its caller leaves."""

import asyncio
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_finished
from django.http import HttpRequest, HttpResponseBase
from starlette.types import Message, Receive

from dashboard.store.database.reuse import IdleConnections
from dashboard.store.database.write_order import expect_write


class Handler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self._connections = IdleConnections()

    async def aclose(self) -> None:
        await asyncio.to_thread(self._connections.close)

    def load_middleware(self, is_async: bool = False) -> None:
        """Asynchronous middleware would return to the event loop some twenty times, and wait behind the streams."""
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        def respond() -> HttpResponseBase:
            with self._connections.borrowed():
                return self.get_response(request)

        return await sync_to_async(respond)()

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["method"] not in ("GET", "HEAD"):
            if not scope["path"].startswith("/webhooks/"):  # Nobody waits for one, and many would stall the writer.
                expect_write()
            receive = _body_only(receive)
        try:
            await super().handle(scope, receive, send)
        except Exception:
            # Django skips this if a streamed response fails, and Postgres's pool would lose the connection for good.
            await request_finished.asend(sender=type(self))
            raise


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
