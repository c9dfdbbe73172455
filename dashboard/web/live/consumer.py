"""The socket. A page subscribes once, with its view and its cursor, and then receives out-of-band swaps."""

import asyncio
import json
import random
import time
from collections.abc import Hashable
from contextlib import ExitStack, suppress
from dataclasses import fields
from importlib import import_module
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.db import DatabaseError
from django.http import HttpRequest

from dashboard.actions.permissions import Permission, may
from dashboard.runtime import bus
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.database.write_check import write_problem
from dashboard.store.models import User
from dashboard.store.models.people import NO_ACCESS
from dashboard.store.sync import status
from dashboard.web.attention.live import AttentionView
from dashboard.web.cards.views import RequestView
from dashboard.web.common.status_bar import StatusBarView
from dashboard.web.inbox.views import InboxView
from dashboard.web.live import feeds
from dashboard.web.live.previews import PreviewRelay
from dashboard.web.live.views import SessionView, View, read_text
from dashboard.web.sessions.views import SessionListView
from dashboard.web.transcript.live import TraceView

BAD_SUBSCRIPTION = 4400
ACCESS_CHANGED = 4401
OUTDATED = 4409
SERVER_ERROR = 1011

RECHECK_SECONDS = 10
_MARK_SECONDS = status.WATCH_SECONDS / 2
MAX_QUEUED_UPDATES = 8
MAX_SUBSCRIPTION_LENGTH = 256 * 1024

_PERMISSIONS = {"can_decide": Permission.DECIDE, "can_purge": Permission.PURGE}
_VIEWS: dict[str, type[View[Any, Any]]] = {
    view.name: view for view in (StatusBarView, AttentionView, InboxView, RequestView, SessionListView, TraceView)
}
# Apart from the feeds' thread, because marking a session waits for the write lock.
_database = DatabaseThread("sockets")
_marked_at: dict[str, float] = {}


class LiveConsumer(AsyncWebsocketConsumer):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self.is_subscribed = False
        with ExitStack() as self.cleanup:
            await super().__call__(scope, receive, send)

    async def connect(self) -> None:
        if not self.scope["user"].is_authenticated or self.scope["user"].role == NO_ACCESS:
            await self.close()
            return
        await self.accept()
        self.outbox = feeds.Outbox(MAX_QUEUED_UPDATES)
        self.previews = PreviewRelay(self.outbox)
        self.session_id: str | None = None
        self.recheck = self.cleanup.enter_context(bus.wakeup_on(bus.ACCESS))
        self.cleanup.callback(asyncio.create_task(self._serve()).cancel)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.is_subscribed:
            return
        self.is_subscribed = True
        try:
            cursors = _read_subscriptions(text_data or "", self.scope["user"])
        except (ValueError, TypeError, KeyError, RecursionError):
            await self.close(BAD_SUBSCRIPTION)
            return
        for view, cursor in cursors.items():
            shared = self.cleanup.enter_context(feeds.watching(view, cursor, self.outbox))
            if isinstance(shared, SessionView):
                self.session_id = shared.session_id
            if isinstance(shared, TraceView) and shared.shows_previews:
                self.previews.view = shared
                self.cleanup.enter_context(bus.listening(bus.preview_topic(shared.session_id), self.previews.add))
        self.recheck.wake()

    async def _serve(self) -> None:
        """Sends updates until the user's login ends or their role changes."""
        sending = asyncio.create_task(self._send_frames())
        try:
            while await _database.run(_current_role, self.scope["session"].session_key) == self.scope["user"].role:
                if self.session_id is not None and not write_problem():
                    with suppress(DatabaseError):  # The page must stay connected, to show the banner about it.
                        await _database.run(_keep_watched, self.session_id)
                # Sockets that opened together, as after a restart, would otherwise all check at once.
                await self.recheck.wait(RECHECK_SECONDS * random.uniform(0.5, 1))
        except Exception:
            await self.close(SERVER_ERROR)
            raise
        finally:
            sending.cancel()
        await self.close(ACCESS_CHANGED)

    async def _send_frames(self) -> None:
        try:
            while (frames := await self.outbox.get()) is not None:
                # Previews go first, so that none comes after the event that ends it.
                for frame in (*self.previews.take(), *frames):
                    await self.send(frame)
            await self.close(OUTDATED)
        except (OSError, RuntimeError):
            return  # Servers raise these when the socket has just closed.


def _read_subscriptions(text: str, user: User) -> dict[View[Any, Any], Hashable]:
    """Reads the form in common/socket.html, which htmx sends as JSON. A page with no view has only the status bar."""
    if len(text) > MAX_SUBSCRIPTION_LENGTH:
        raise ValueError("Too long.")
    form = json.loads(text)
    given = filter(None, (form["page"], form.get(AttentionView.input_name)))
    return dict([(StatusBarView(), frozenset()), *(_read_subscription(each, user) for each in given)])


def _read_subscription(text: str, user: User) -> tuple[View[Any, Any], Hashable]:
    subscription = json.loads(text)
    kind, given = _VIEWS[subscription["view"]], subscription["of"]
    # Permissions come from the login, never from the page.
    arguments: dict[str, Any] = {
        field.name: may(user, _PERMISSIONS[field.name]) if field.name in _PERMISSIONS else read_text(given[field.name])
        for field in fields(kind)
        if field.name in _PERMISSIONS or field.name in given
    }
    view = kind(**arguments)
    return view, view.read_cursor(subscription["cursor"])


def _current_role(session_key: str) -> str | None:
    """Reads the login from the database, since the socket's copy dates from the handshake."""
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    user = auth.get_user(request)
    return user.role if isinstance(user, User) else None


def _keep_watched(session_id: str) -> None:
    """Marks the session as watched, with one write for all of its viewers."""
    now = time.monotonic()
    for stale in [marked for marked, at in _marked_at.items() if now - at > _MARK_SECONDS]:
        del _marked_at[stale]
    if session_id not in _marked_at:
        status.mark_watched(session_id)
        _marked_at[session_id] = now
