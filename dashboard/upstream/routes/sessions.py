"""The API's session routes, in whichever dialect the server speaks."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from dashboard.trace.dialect import Dialect, is_preview_only
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import Json, from_stamp, label, mapping, sequence
from dashboard.upstream.budget import Urgency
from dashboard.upstream.client import Client, Frame, route
from dashboard.upstream.errors import ApiError

NOTHING_LOGGED = "nothing"
"""What `reply` returns when the API ignored an answer, because the call has one already."""

MAX_REPLY_SECONDS = 300
"""Long, because giving up on an answer that the API is still handling could send it twice."""


class SessionsApi:
    def __init__(self, client: Client, dialect: Dialect, *, adapts: bool) -> None:
        """With `adapts`, `dialect` is a first guess, which the server's responses can correct."""
        self.client = client
        self._routes = dialect
        self._adapts = adapts
        self._seen_preview_spelling = False

    @property
    def dialect(self) -> Dialect:
        return Dialect.PREVIEW if self._seen_preview_spelling else self._routes

    def sessions(
        self, urgency: Urgency, *, statuses: Sequence[str] = (), archived: bool = False
    ) -> AsyncIterator[list[Any]]:
        """Pages of sessions, newest first."""
        params = {"limit": 100, "statuses[]": list(statuses)} | ({"include_archived": "true"} if archived else {})
        return self._pages(route("sessions"), urgency, params)

    async def session(self, session_id: str, urgency: Urgency) -> Json:
        return self._detect_dialect(await self.client.get(route("sessions", session_id), urgency))

    async def threads(self, session_id: str, urgency: Urgency) -> list[Json]:
        pages = self._pages(route("sessions", session_id, "threads"), urgency, {})
        return [mapping(thread) async for page in pages for thread in page]

    async def events(
        self, session_id: str, log: str, urgency: Urgency, *, since: int = 0, types: Sequence[str] = ()
    ) -> AsyncIterator[list[Any]]:
        """Pages of a log, oldest first. The filters only save reads: a child's log, and the preview, may have none."""
        path = route("sessions", session_id, *(() if log == PRIMARY else ("threads", log)), "events")
        filters: Json = {"types[]": list(types)} if types else {}
        if since > 0:
            filters["created_at[gte]"] = from_stamp(since).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        try:
            async for page in self._pages(path, urgency, {"limit": 1000, **filters}):
                yield page
        except ApiError as error:
            if error.status != 400 or not filters:
                raise
            async for page in self._pages(path, urgency, {"limit": 1000}):
                yield page

    @asynccontextmanager
    async def stream(self, session_id: str, log: str, urgency: Urgency) -> AsyncIterator[AsyncIterator[Frame]]:
        async with AsyncExitStack() as stack:

            async def opened(dialect: Dialect) -> AsyncIterator[Frame]:
                tail = dialect.session_stream.split("/") if log == PRIMARY else ["threads", log, "stream"]
                path, options = route("sessions", session_id, *tail), dialect.stream_options
                try:
                    return await stack.enter_async_context(self.client.stream(path, urgency, options))
                except ApiError as error:
                    if error.status != 400 or not options:
                        raise
                    return await stack.enter_async_context(self.client.stream(path, urgency, {}))

            tried = self._routes
            try:
                frames = await opened(tried)
            except ApiError as error:
                if error.status != 404 or log != PRIMARY or not self._adapts:
                    raise
                frames = await opened(tried.other)  # If this opens, the session exists and the route was wrong.
                self._routes = tried.other
            yield (Frame(self._detect_dialect(frame.data), frame.size) async for frame in frames)

    async def reply(self, session_id: str, thread_id: str, reply: Json, last_check: Callable[[], None]) -> str:
        """Answers a call that `thread_id` made. Returns the logged event's id, `NOTHING_LOGGED`, or "" if unsaid."""
        events = [self.dialect.addressed(reply, thread_id)]
        path = route("sessions", session_id, "events")
        body = await self.client.post(path, {"events": events}, last_check, reply_timeout=MAX_REPLY_SECONDS)
        if body.get("data") == []:
            return NOTHING_LOGGED
        return next((label(mapping(echo).get("id")) for echo in sequence(body.get("data"))), "")

    async def _pages(self, path: str, urgency: Urgency, params: Json) -> AsyncIterator[list[Any]]:
        async for page in self.client.pages(path, urgency, params):
            yield [self._detect_dialect(item) for item in page]

    def _detect_dialect(self, item: Any) -> Any:
        if self._adapts and not self._seen_preview_spelling and is_preview_only(mapping(item)):
            self._seen_preview_spelling, self._routes = True, Dialect.PREVIEW
        return item
