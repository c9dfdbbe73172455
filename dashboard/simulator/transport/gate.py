"""What every request passes first: the record, injected faults, the key and the required headers."""

import asyncio
import contextvars
import json
import logging
import time
from collections import deque
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dashboard.simulator.transport.faults import Faults
from dashboard.simulator.transport.streams import CutConnection
from dashboard.simulator.wire import ApiError, encode, new_id

BETA = "managed-agents-2026-04-01"
OAUTH_BETA = "oauth-2025-04-20"
VERSIONS = ("2023-06-01", "2026-10-21")
MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_RECORDS = 20_000

# ASGI can only cut a connection by leaving the response unfinished, which uvicorn logs as the app's mistake.
_cut_on_purpose = contextvars.ContextVar("cut_on_purpose", default=False)
logging.getLogger("uvicorn.error").addFilter(lambda _: not _cut_on_purpose.get())


@dataclass
class Received:
    method: str
    path: str
    query: dict[str, list[str]]
    headers: dict[str, str]
    at: float
    body: Any = None
    status: int | None = None  # None until the response starts


def json_response(body: object, status: int = 200) -> Response:
    return Response(body if isinstance(body, bytes) else encode(body), status, media_type="application/json")


class Gate:
    def __init__(self, app: ASGIApp, faults: Faults, api_key: str | None, workspace_id: str | None) -> None:
        self.api_key = api_key
        self.workspace_id = workspace_id
        self.recording = True
        self.records: deque[Received] = deque(maxlen=MAX_RECORDS)
        self._app = app
        self._faults = faults

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            await self._handle(Request(scope, receive), send)
        except (CutConnection, ClientDisconnect):
            _cut_on_purpose.set(True)
        except asyncio.CancelledError:  # The server is stopping.
            _cut_on_purpose.set(True)
            raise

    async def _handle(self, request: Request, send: Send) -> None:
        scope, request_id = request.scope, new_id("req")
        query = parse_qs(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        record = Received(request.method, scope["path"], query, dict(request.headers), time.monotonic())
        is_api = not record.path.startswith("/_sim/")
        dropping = False
        # Read now, so that a late reply names the workspace that handled the request.
        workspace_id = self.workspace_id if is_api and self._knows_key(record) else None

        async def respond(message: Message) -> None:
            if message["type"] == "http.response.start":
                if is_api:
                    await self._wait("delay_reply", record)
                record.status = message["status"]
                message["headers"] = [*message["headers"], (b"request-id", request_id.encode())]
                if workspace_id and record.status != 401:
                    message["headers"].append((b"anthropic-workspace-id", workspace_id.encode()))
                if dropping:
                    # ASGI needs a status line before it can close. This one announces a body that is never sent.
                    await send({**message, "headers": [(b"content-length", b"1")]})
                    raise CutConnection
            await send(message)

        raw = await request.body()
        problem = _parse_body(record, raw)
        scope["received"] = record
        retry_after = None
        try:
            if is_api:
                if self.recording:
                    self.records.append(record)
                await self._wait("delay", record)
                if (refusal := self._faults.take("refuse", record.method, record.path)) and refusal.error:
                    retry_after = refusal.seconds
                    raise refusal.error.with_traceback(None)
                self._check_headers(record)
                dropping = self._faults.take("drop_reply", record.method, record.path) is not None
            elif "origin" in record.headers:
                raise ApiError(403, "The controls need no key, so they are closed to web pages")
            if problem:
                raise problem
            await self._app(scope, request.receive, respond)
        except ApiError as error:
            response = json_response(error.envelope(request_id), error.status)
            response.headers.update(error.headers)
            if retry_after is not None:
                response.headers["retry-after"] = f"{retry_after:g}"
            await response(scope, request.receive, respond)

    async def _wait(self, kind: str, record: Received) -> None:
        if fault := self._faults.take(kind, record.method, record.path):
            await (fault.hold.wait() if fault.hold else asyncio.sleep(fault.seconds or 0))

    def _knows_key(self, record: Received) -> bool:
        scheme, _, token = record.headers.get("authorization", "").partition(" ")
        key = record.headers.get("x-api-key") or (token if scheme.lower() == "bearer" else "")
        return bool(key) and self.api_key in (None, key)

    def _check_headers(self, record: Received) -> None:
        headers = record.headers
        if not self._knows_key(record):
            raise ApiError(401, "The API key is missing or invalid")
        if headers.get("anthropic-version") not in VERSIONS:
            raise ApiError(400, f"anthropic-version: header must be one of {', '.join(VERSIONS)}")
        betas = [beta.strip() for beta in headers.get("anthropic-beta", "").split(",")]
        if headers.get("authorization", "").startswith("Bearer sk-ant-oat") and OAUTH_BETA not in betas:
            raise ApiError(401, f"An OAuth token needs the beta {OAUTH_BETA}")
        needs_beta = not record.path.startswith("/v1/files") or "scope_id" in record.query
        if needs_beta and BETA not in betas:
            raise ApiError(404, "Not found")


def _parse_body(record: Received, raw: bytes) -> ApiError | None:
    if len(raw) > MAX_BODY_BYTES:
        return ApiError(413, "The request body is larger than 32 MB")
    try:
        record.body = json.loads(raw) if raw else None
    except (ValueError, RecursionError):
        return ApiError(400, "The request body is not valid JSON")
    return None
