"""Django's request handler, changed so that a write finishes even if its caller leaves."""

import asyncio
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from starlette.types import Message, Receive


class Handler(ASGIHandler):
    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        await super().handle(scope, receive if scope["method"] in ("GET", "HEAD") else _body_only(receive), send)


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
