"""The yardstick: SSE to WebSocket on httpx and uvicorn, with no storage, rendering or login.

Run as `python -m tests.benchmarks.relay PORT API_URL SESSION_ID...`.
"""

import asyncio
import json
import sys
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

import httpx
import uvicorn
from httpx_sse import aconnect_sse
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

HEADERS = {"x-api-key": "sim-key", "anthropic-version": "2023-06-01", "anthropic-beta": "managed-agents-2026-04-01"}


def relay(api_url, session_ids):
    viewers, counts = defaultdict(list), defaultdict(int)
    ssl = httpx.create_ssl_context()

    async def follow(session_id):
        async with (
            httpx.AsyncClient(base_url=api_url, headers=HEADERS, verify=ssl, timeout=None) as client,
            aconnect_sse(client, "GET", f"/v1/sessions/{session_id}/events/stream") as stream,
        ):
            async for frame in stream.aiter_sse():
                counts[session_id] += "id" in json.loads(frame.data)
                for queue in viewers[session_id]:
                    queue.put_nowait(frame.data)

    async def view(socket):
        await socket.accept()
        viewers[socket.path_params["session_id"]].append(queue := asyncio.Queue())
        with suppress(WebSocketDisconnect):
            while True:
                await socket.send_text(await queue.get())

    @asynccontextmanager
    async def following(_app):
        tasks = [asyncio.create_task(follow(session_id)) for session_id in session_ids]
        yield
        for task in tasks:
            task.cancel()

    async def count(_request):
        return PlainTextResponse(str(sum(counts.values())))

    return Starlette(routes=[Route("/count", count), WebSocketRoute("/{session_id}", view)], lifespan=following)


if __name__ == "__main__":
    port, api_url, *session_ids = sys.argv[1:]
    uvicorn.run(relay(api_url, session_ids), port=int(port), log_level="critical", ws_per_message_deflate=False)
