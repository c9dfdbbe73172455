"""HTTP: credentials, paging, streams and errors. It repeats no write; the caller knows when that is safe."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
from httpx_sse import EventSource
from socksio import SOCKSError

from dashboard.runtime import network
from dashboard.trace.fields import Json, encode, label, mapping, sequence
from dashboard.trace.workspace import KeyCheck, Mismatch
from dashboard.upstream.budget import Priority, ReadBudget, Urgency
from dashboard.upstream.errors import ApiError, repeating_if_asked
from dashboard.upstream.long_pages import PageSplitter
from dashboard.upstream.redaction import PreviewRedactor, decode_redacted
from dashboard.upstream.tokens import read_token

logger = logging.getLogger(__name__)

BETA = "managed-agents-2026-04-01"
_OAUTH_BETA = "oauth-2025-04-20"
_SSE = "text/event-stream"
_WORKSPACE_HEADER = "anthropic-workspace-id"
_PAUSE_WITHOUT_RETRY_AFTER = 30


@dataclass(frozen=True)
class Connection:
    base_url: str
    api_key: str = field(default="", repr=False)
    auth_token: str = field(default="", repr=False)
    token_file: Path | None = None
    """Read for every request, in place of `auth_token`."""
    extra_betas: Sequence[str] = ()
    workspace_id: str = ""
    timeout: float = 20
    stream_silence: float = 80
    """Seconds without data after which a stream counts as broken: three missed keepalives."""

    @property
    def secret(self) -> str:
        return self.api_key or (self.token_file and read_token(self.token_file)) or self.auth_token

    @property
    def headers(self) -> dict[str, str]:
        betas = dict.fromkeys([BETA, *self.extra_betas, *([] if self.api_key else [_OAUTH_BETA])])
        headers = {"anthropic-version": "2023-06-01", "anthropic-beta": ",".join(betas)}
        headers |= {"x-api-key": self.api_key} if self.api_key else {"authorization": f"Bearer {self.secret}"}
        return headers | ({_WORKSPACE_HEADER: self.workspace_id} if self.workspace_id else {})


class Frame(NamedTuple):
    data: Json | None
    """None if it cannot be read."""
    size: int


def route(*parts: str) -> str:
    """A path under `/v1`, from parts that may be opaque ids."""
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


class Client:
    def __init__(self, connection: Connection, budget: ReadBudget) -> None:
        self.budget = budget
        self.open_streams = 0
        self.connection = connection
        self.workspace_id = ""
        """If set, a response from any other workspace raises `ApiError`, whatever its status."""
        self.last_workspace_id = ""
        self.on_other_workspace: Callable[[str], None] = lambda _workspace_id: None
        self.before_write: Callable[[], Awaitable[None]] | None = None
        self._secret = connection.secret
        self._network = network.client_options(connection.base_url)
        self._reads = self._new_http(connection.timeout)
        self._commands = self._new_http(connection.timeout)

    async def aclose(self) -> None:
        await self._reads.aclose()
        await self._commands.aclose()

    async def get(self, path: str, urgency: Urgency, params: Json | None = None) -> Json:
        async with AsyncExitStack() as stack:
            response = await self._begin_read(stack, path, urgency, params)
            await response.aread()
            return await self._body(response)

    async def pages(self, path: str, urgency: Urgency, params: Json) -> AsyncGenerator[list[Any], None]:
        """A long page comes as several."""
        cursors = set()
        while True:
            splitter = PageSplitter()
            async with AsyncExitStack() as stack:
                response = await self._begin_read(stack, path, urgency, params)
                async for piece in response.aiter_text():
                    if part := splitter.add(piece):
                        yield self._object(part)["data"]
            body = self._object(splitter.rest())
            if not isinstance(body.get("data"), list | None):  # An empty list may come without `data`.
                raise ApiError("The API's answer is not a list. Is ANTHROPIC_BASE_URL right?")
            yield sequence(body.get("data"))
            if not (cursor := body.get("next_page")):
                return
            if encode(cursor) in cursors:
                raise ApiError("The API's list repeats a page.")
            cursors.add(encode(cursor))
            params = {**params, "page": cursor}

    async def post(
        self, path: str, body: Json, last_check: Callable[[], None] = lambda: None, *, reply_timeout: float = 0
    ) -> Json:
        """`last_check` runs once connected, just before the body goes out, and can stop it by raising."""
        if self.before_write:
            await self.before_write()
        content = encode(body).encode()

        async def checked() -> AsyncIterator[bytes]:
            last_check()
            yield content

        headers = {"content-type": "application/json", "content-length": str(len(content))}
        timeout = httpx.Timeout(self.connection.timeout, connect=5, read=reply_timeout or self.connection.timeout)
        with self._as_api_errors():
            return await self._body(
                await self._commands.post(path, content=checked(), headers=headers, timeout=timeout)
            )

    @asynccontextmanager
    async def stream(self, path: str, urgency: Urgency, params: Json) -> AsyncIterator[AsyncIterator[Frame]]:
        """Entered once the stream is open."""
        async with self._opened(path, urgency, params, _SSE) as response, aclosing(self._frames(response)) as frames:
            self.open_streams += 1
            try:
                yield frames
            finally:
                self.open_streams -= 1

    @asynccontextmanager
    async def download(self, path: str, urgency: Urgency) -> AsyncIterator[AsyncIterator[bytes]]:
        async with self._opened(path, urgency, {}, "*/*") as response:
            with self._as_api_errors():
                yield response.aiter_bytes()

    async def _begin_read(
        self, stack: AsyncExitStack, path: str, urgency: Urgency, params: Json | None
    ) -> httpx.Response:
        """A successful response whose body is still to be read, and which `stack` closes."""
        return await repeating_if_asked(lambda: stack.enter_async_context(self._reading(path, urgency, params)))

    @asynccontextmanager
    async def _reading(self, path: str, urgency: Urgency, params: Json | None) -> AsyncIterator[httpx.Response]:
        async with self.budget.read(urgency):
            http = self._commands if urgency() is Priority.DECISION else self._reads
            with self._as_api_errors():
                async with http.stream("GET", path, params=params) as response:
                    if not response.is_success:
                        await response.aread()
                        await self._body(response)
                    yield response

    @asynccontextmanager
    async def _opened(self, path: str, urgency: Urgency, params: Json, accept: str) -> AsyncIterator[httpx.Response]:
        async with AsyncExitStack() as stack:
            async with self.budget.read(urgency):
                # One client per stream: a pool of hundreds of connections slows every request in it.
                http = await stack.enter_async_context(self._new_http(self.connection.stream_silence))
                request = http.stream("GET", path, params=params, headers={"accept": accept})
                with self._as_api_errors():
                    async with asyncio.timeout(self.connection.timeout):
                        response = await stack.enter_async_context(request)
                        if not response.is_success:
                            await response.aread()
                            await self._body(response)
            yield response

    async def _frames(self, response: httpx.Response) -> AsyncGenerator[Frame, None]:
        previews = PreviewRedactor(self._secret)
        with self._as_api_errors():
            async with aclosing(EventSource(response).aiter_sse()) as frames:
                async for frame in frames:
                    if not frame.data or frame.event == "ping":
                        continue
                    data = self._parse(frame.data)
                    if frame.event == "error" or (data and data.get("type") == "error" and "id" not in data):
                        raise ApiError(
                            f"The stream failed: {label(mapping(mapping(data).get('error')).get('message'))}"
                        )
                    if data != {"type": "ping"}:
                        yield Frame(previews.redact(data), len(frame.data))

    def _new_http(self, read_timeout: float) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            base_url=self.connection.base_url,
            timeout=httpx.Timeout(read_timeout, connect=5),
            event_hooks={"request": [self._authorize], "response": [self._check_workspace]},
            **self._network,
        )

    async def _authorize(self, request: httpx.Request) -> None:
        self._secret = self.connection.secret
        request.headers.update(self.connection.headers)

    @contextmanager
    def _as_api_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, SOCKSError, TimeoutError) as error:
            raise ApiError.from_transport(error, self._network["proxy"]) from None

    async def _check_workspace(self, response: httpx.Response) -> None:
        if not (answered_for := label(response.headers.get(_WORKSPACE_HEADER))):
            return
        self.last_workspace_id = answered_for
        if self.workspace_id and answered_for != self.workspace_id:
            self.on_other_workspace(answered_for)
            # It carries no status, so that another workspace's 404 is never taken for a deletion or a refusal.
            mismatch = Mismatch(KeyCheck.OTHER_WORKSPACE, self.workspace_id, answered_for)
            raise ApiError(mismatch.cause, may_have_arrived=not response.is_client_error)

    async def _body(self, response: httpx.Response) -> Json:
        # A response and its stream refer to each other, which would keep each page until a rare full collection.
        response.stream = httpx.ByteStream(b"")
        if response.is_success:
            return self._object(response.text)
        error = ApiError.from_response(response, self._parse(response.text.replace(self._secret, "[key]")) or {})
        request = response.request
        # To a read, 404 is an answer: a session was deleted, or this server lacks an optional route.
        log = logger.info if (request.method, error.status) == ("GET", 404) else logger.warning
        log("%s %s: %s [request-id %s]", request.method, request.url.path, error, error.request_id or "none")
        if error.status == 429 and self._is_under_read_limit(request, error):
            pause = _PAUSE_WITHOUT_RETRY_AFTER if error.retry_after is None else error.retry_after
            await self.budget.bucket.pause(pause, str(error))
        raise error

    def _is_under_read_limit(self, request: httpx.Request, error: ApiError) -> bool:
        """Writes and the Files routes have limits of their own. So may a stream whose 429 has no Retry-After."""
        is_file = str(request.url).startswith(str(self._reads.build_request("GET", route("files")).url))
        is_stream = request.headers["accept"] == _SSE
        return request.method == "GET" and not is_file and not (is_stream and error.retry_after is None)

    def _object(self, text: str) -> Json:
        if (body := self._parse(text)) is None:
            raise ApiError("The API's answer is not JSON that we can read.")
        return body

    def _parse(self, text: str) -> Json | None:
        try:
            # An agent that prints its environment must not put our key in a table.
            value = decode_redacted(text, self._secret)
        except ValueError:
            return None
        return value if isinstance(value, dict) else None
