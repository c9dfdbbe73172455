"""Pages, the live socket and the follower, as one ASGI application. Django must be set up before the import."""

import asyncio
from contextlib import nullcontext
from typing import cast

from asgiref.sync import sync_to_async
from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dashboard import background, precedence
from dashboard.actions.imports import MAX_UPLOAD_BYTES
from dashboard.web.consumer import LiveConsumer
from dashboard.web.middleware import is_own_origin

_LARGEST_BODY = 16 * 1024 * 1024
_LARGEST_UPLOAD = MAX_UPLOAD_BYTES + 1024 * 1024  # With room for the form around the files.
_POLLED = ("/api/v1/requests", "/api/v1/sessions")
_POLLS_AT_ONCE = 2
"""Threads share the interpreter evenly, so dozens of polling scripts would leave the follower next to nothing."""

_live = AuthMiddlewareStack(LiveConsumer.as_asgi())


async def _socket(scope: Scope, receive: Receive, send: Send) -> None:
    headers = Headers(scope=scope)
    is_welcome = scope["path"] == "/ws/" and is_own_origin(headers.get("origin", ""), headers.get("host", ""))
    await (_live if is_welcome else WebSocketClose())(scope, receive, send)


class _OneThreadHandler(ASGIHandler):
    """Runs a request's middleware and view in one go.

    Django would go back to the event loop around each middleware, some twenty times, and wait there behind the streams.
    """

    def __init__(self) -> None:
        super().__init__()
        self._polls = asyncio.Semaphore(_POLLS_AT_ONCE)

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        async with self._polls if request.method == "GET" and request.path.startswith(_POLLED) else nullcontext():
            return await sync_to_async(self.get_response)(request)


def build(*, follow: bool) -> ASGIApp:
    # Django and Channels have no lifespan handler; Starlette's runs a block for as long as the server.
    lifespan = Router(lifespan=lambda _app: background.running(follow=follow))
    django = cast(ASGIApp, _OneThreadHandler())
    # Django spools a whole body to disk before it checks its size or its sender.
    pages = RequestBodyLimitMiddleware(django, _LARGEST_BODY)
    uploads = RequestBodyLimitMiddleware(django, _LARGEST_UPLOAD)
    files = RequestBodyLimitMiddleware(cast(ASGIApp, ASGIHandler()), _LARGEST_BODY)  # ServeStatic streams only here.

    async def http(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and "/requests/" in scope["path"]:
            precedence.claim()
        is_static = scope["path"].startswith(settings.STATIC_URL)
        await (files if is_static else uploads if scope["path"] == "/import/" else pages)(scope, receive, send)

    return ProtocolTypeRouter({"http": http, "websocket": _socket, "lifespan": lifespan})


application = build(follow=False)
