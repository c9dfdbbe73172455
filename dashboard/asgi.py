"""Pages, the live socket and the follower, as one ASGI application. Django must be set up before the import."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import cast
from wsgiref.headers import Headers as HeadersToSend

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from servestatic import ServeStaticASGI
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketClose

from dashboard import background
from dashboard.actions.imports import MAX_UPLOAD_BYTES
from dashboard.web.common.handler import Handler
from dashboard.web.common.middleware import is_own_origin
from dashboard.web.live.consumer import LiveConsumer

_MAX_BODY_SIZE = 16 * 1024 * 1024
_MAX_UPLOAD_SIZE = MAX_UPLOAD_BYTES + 1024 * 1024  # With room for the form around the files.
_MAX_WEBHOOK_SIZE = 64 * 1024

_live = AuthMiddlewareStack(LiveConsumer.as_asgi())


async def _socket(scope: Scope, receive: Receive, send: Send) -> None:
    headers = Headers(scope=scope)
    is_welcome = scope["path"] == "/ws/" and is_own_origin(headers.get("origin", ""), headers.get("host", ""))
    app = _check if scope.get("query_string") == b"check" else _live
    await (app if is_welcome else WebSocketClose())(scope, receive, send)


async def _check(scope: Scope, receive: Receive, send: Send) -> None:
    """Opens and closes, with no login, so that `doctor` can tell whether a proxy passes WebSockets."""
    socket = WebSocket(scope, receive, send)
    await socket.accept()
    await socket.close()


def _with_static_files(app: ASGIApp) -> ASGIApp:
    """As Django middleware, this would send every request back to the event loop, to wait behind the streams."""
    static = ServeStaticASGI(app, allow_all_origins=False, add_headers_function=_forbid_sniffing)
    for folder in sorted({storage.location for finder in get_finders() for _, storage in finder.list(None)}):
        static.add_files(folder, prefix=settings.STATIC_URL)
    return cast(ASGIApp, static)


def _forbid_sniffing(headers: HeadersToSend, _path: str, _url: str) -> None:
    headers["X-Content-Type-Options"] = "nosniff"


def build(*, follow: bool) -> ASGIApp:
    handler = Handler()

    @asynccontextmanager
    async def running(_app: object) -> AsyncIterator[None]:
        async with aclosing(handler), background.running(follow=follow):
            yield

    # Django and Channels have no lifespan handler; Starlette's runs a block for as long as the server.
    lifespan = Router(lifespan=running)
    django = cast(ASGIApp, handler)
    # Django spools a whole body to disk before it checks its size or its sender.
    pages = RequestBodyLimitMiddleware(django, _MAX_BODY_SIZE)
    by_path = {
        "/import/": RequestBodyLimitMiddleware(django, _MAX_UPLOAD_SIZE),
        "/webhooks/anthropic": RequestBodyLimitMiddleware(django, _MAX_WEBHOOK_SIZE),
    }

    async def http(scope: Scope, receive: Receive, send: Send) -> None:
        await by_path.get(scope["path"], pages)(scope, receive, send)

    return ProtocolTypeRouter({"http": _with_static_files(http), "websocket": _socket, "lifespan": lifespan})
