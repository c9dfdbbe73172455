"""HTTP: credentials, paging, streams and errors. It repeats no write; the caller knows when that is safe."""

import asyncio
import codecs
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from dashboard.runtime import http, network
from dashboard.trace.fields import Json, encode, label, mapping, sequence
from dashboard.trace.workspace import KeyCheck, Mismatch
from dashboard.upstream.budget import ReadBudget, Urgency
from dashboard.upstream.errors import ApiError, repeating_if_asked
from dashboard.upstream.long_pages import PageSplitter
from dashboard.upstream.redaction import PreviewRedactor, decode_redacted
from dashboard.upstream.sse import EventParser
from dashboard.upstream.tokens import read_token

logger = logging.getLogger(__name__)

BETA = "managed-agents-2026-04-01"
_OAUTH_BETA = "oauth-2025-04-20"
_SSE = "text/event-stream"
_WORKSPACE_HEADER = "anthropic-workspace-id"
_PAUSE_WITHOUT_RETRY_AFTER = 30
_CONNECT_SECONDS = 5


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


class Frame(msgspec.Struct, frozen=True):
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
        self._base_url = str(http.with_utf8_login(URL(connection.base_url))).rstrip("/")
        self._http = http.session_for(connection.base_url)

    async def aclose(self) -> None:
        await self._http.close()

    async def get(self, path: str, urgency: Urgency, params: Json | None = None) -> Json:
        async with AsyncExitStack() as stack:
            response = await self._begin_read(stack, path, urgency, params or {})
            return self._object(await _text_of(response, self.connection.timeout))

    async def pages(self, path: str, urgency: Urgency, params: Json) -> AsyncGenerator[list[Any], None]:
        """A long page comes as several."""
        cursors = set()
        while True:
            splitter, decoder = PageSplitter(), codecs.getincrementaldecoder("utf-8")("replace")
            async with AsyncExitStack() as stack:
                response = await self._begin_read(stack, path, urgency, params)
                async for piece in _chunks_of(response, self.connection.timeout):
                    if part := splitter.add(decoder.decode(piece)):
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
        silence = reply_timeout or self.connection.timeout
        with self._as_api_errors():
            async with await self._request("POST", path, {}, headers, silence, checked()) as response:
                return self._object(await _text_of(response, silence))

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
                yield _chunks_of(response, self.connection.stream_silence)

    async def _begin_read(
        self, stack: AsyncExitStack, path: str, urgency: Urgency, params: Json
    ) -> aiohttp.ClientResponse:
        """A successful response whose body is still to be read, and which `stack` closes."""
        return await repeating_if_asked(
            lambda: stack.enter_async_context(self._reading(path, urgency, params)),
            after_outage="page" in params,  # The caller could only start its list again, and a long one never end.
        )

    @asynccontextmanager
    async def _reading(self, path: str, urgency: Urgency, params: Json) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self.budget.read(urgency):
            with self._as_api_errors():
                async with await self._request("GET", path, params, {}, self.connection.timeout) as response:
                    yield response

    @asynccontextmanager
    async def _opened(
        self, path: str, urgency: Urgency, params: Json, accept: str
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """As `_reading`, but the read's turn ends once the response has begun."""
        async with self.budget.read(urgency):
            with self._as_api_errors():
                async with asyncio.timeout(self.connection.timeout):
                    silence = self.connection.stream_silence
                    response = await self._request("GET", path, params, {"accept": accept}, silence)
        async with response:
            yield response

    async def _frames(self, response: aiohttp.ClientResponse) -> AsyncGenerator[Frame, None]:
        if response.content_type != _SSE:
            raise ApiError("The API's answer is not an event stream. Is ANTHROPIC_BASE_URL right?")
        parser, previews, chunk = EventParser(), PreviewRedactor(self._secret), None
        while chunk != b"":
            with self._as_api_errors():
                chunk = await _next_chunk(response, self.connection.stream_silence)
            for name, text in parser.events(chunk):
                if name == "ping" or (data := self._parse(text)) == {"type": "ping"}:
                    continue
                if name == "error" or (data and "id" not in data and data.get("type") == "error"):
                    raise ApiError(f"The stream failed: {label(mapping(mapping(data).get('error')).get('message'))}")
                yield Frame(previews.redact(data), len(text))

    async def _request(
        self,
        method: str,
        path: str,
        params: Json,
        headers: dict[str, str],
        max_silence: float,
        body: AsyncIterator[bytes] | None = None,
    ) -> aiohttp.ClientResponse:
        """A successful response of this workspace, which the caller must release."""
        self._secret = self.connection.secret
        async with asyncio.timeout(_CONNECT_SECONDS + max_silence):  # aiohttp sets no limit on sending the body.
            response = await self._http.request(
                method,
                URL(f"{self._base_url}{path}?{urlencode(params, doseq=True)}", encoded=True),
                headers=self.connection.headers | headers,
                data=body,
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=max_silence),
                allow_redirects=False,  # The key would go along.
            )
        try:
            self._check_workspace(response)
            if response.status >= 300:
                raise await self._refusal(response, path, is_stream=headers.get("accept") == _SSE)
        except BaseException:
            response.release()
            raise
        return response

    @contextmanager
    def _as_api_errors(self) -> Iterator[None]:
        try:
            yield
        except http.ERRORS as error:
            if isinstance(error.__cause__, ApiError):  # Raised by a write's last check.
                raise error.__cause__ from None
            raise ApiError.from_transport(error, network.proxy_for(self._base_url)) from None

    def _check_workspace(self, response: aiohttp.ClientResponse) -> None:
        if not (answered_for := label(response.headers.get(_WORKSPACE_HEADER))):
            return
        self.last_workspace_id = answered_for
        if self.workspace_id and answered_for != self.workspace_id:
            self.on_other_workspace(answered_for)
            # It carries no status, so that another workspace's 404 is never taken for a deletion or a refusal.
            mismatch = Mismatch(KeyCheck.OTHER_WORKSPACE, self.workspace_id, answered_for)
            raise ApiError(mismatch.cause, may_have_arrived=not 400 <= response.status < 500)

    async def _refusal(self, response: aiohttp.ClientResponse, path: str, *, is_stream: bool) -> ApiError:
        body = self._parse((await _text_of(response, self.connection.timeout)).replace(self._secret, "[key]")) or {}
        error = ApiError.from_response(response.status, response.headers, body)
        # To a read, 404 is an answer: a session was deleted, or this server lacks an optional route.
        log = logger.info if (response.method, error.status) == ("GET", 404) else logger.warning
        log("%s %s: %s [request-id %s]", response.method, path, error, error.request_id or "none")
        # Writes and the Files routes have limits of their own. So may a stream whose 429 has no Retry-After.
        has_own_limit = path.startswith(route("files")) or (is_stream and error.retry_after is None)
        if error.status == 429 and response.method == "GET" and not has_own_limit:
            pause = _PAUSE_WITHOUT_RETRY_AFTER if error.retry_after is None else error.retry_after
            await self.budget.bucket.pause(pause, str(error))
        return error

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


async def _next_chunk(response: aiohttp.ClientResponse, max_silence: float) -> bytes:
    """Empty at the end. After a malformed chunk, aiohttp drops its own timer and never wakes the reader."""
    async with asyncio.timeout(max_silence):
        return await response.content.readany()


async def _chunks_of(response: aiohttp.ClientResponse, max_silence: float) -> AsyncIterator[bytes]:
    while chunk := await _next_chunk(response, max_silence):
        yield chunk


async def _text_of(response: aiohttp.ClientResponse, max_silence: float) -> str:
    return b"".join([chunk async for chunk in _chunks_of(response, max_silence)]).decode("utf-8", "replace")
