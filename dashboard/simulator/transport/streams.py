"""Server-sent event streams: fed from any thread, drained on the server's event loop."""

import asyncio
import contextlib
import threading

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

MAX_BACKLOG_BYTES = 64 * 1024 * 1024
HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"private, no-cache, no-transform")]


class CutConnection(Exception):
    """Raised through the app to close the connection in the middle of a response."""


def frame(body: bytes) -> bytes:
    return b"event: message\ndata: " + body + b"\n\n"


class Stream(Response):
    """One open connection. It has only what is sent after it opens, as there is no replay."""

    def __init__(self, hub: "StreamHub", session_id: str, thread_id: str, previews: set[str]) -> None:
        self.session_id = session_id
        self.thread_id = thread_id
        self.previews = previews
        self.stalled = False
        self._hub = hub
        self._loop = asyncio.get_running_loop()
        self._ready = asyncio.Event()
        self._lock = threading.Lock()
        self._backlog = bytearray()
        self._ending: str | None = None

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._ending:
                return
            asleep = not self._backlog
            if len(self._backlog) > MAX_BACKLOG_BYTES:
                self._ending = "cut"  # A reader this far behind must not exhaust our memory.
            else:
                self._backlog += data
        if asleep:
            self._wake()

    def end(self, *, cut: bool) -> None:
        self._hub.remove(self)
        with self._lock:
            self._ending = self._ending or ("cut" if cut else "close")
        self._wake()

    def _wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # The server's loop has already stopped.
            self._loop.call_soon_threadsafe(self._ready.set)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watcher = asyncio.create_task(self._end_on_disconnect(receive))
        try:
            await send({"type": "http.response.start", "status": 200, "headers": HEADERS})
            data, ending = b": connected\n\n", None
            while True:
                if data:
                    await send({"type": "http.response.body", "body": data, "more_body": True})
                if ending:
                    break
                data, ending = await self._next_chunk()
            if ending == "cut":
                raise CutConnection
            await send({"type": "http.response.body", "body": b""})
        finally:
            watcher.cancel()
            self._hub.remove(self)

    async def _next_chunk(self) -> tuple[bytes, str | None]:
        try:
            async with asyncio.timeout(self._hub.keepalive):
                await self._ready.wait()
        except TimeoutError:
            return b":keepalive\n\n", None
        self._ready.clear()
        with self._lock:
            data = bytes(self._backlog)
            self._backlog.clear()
            return data, self._ending

    async def _end_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self.end(cut=False)


class StreamHub:
    def __init__(self, keepalive: float) -> None:
        self.keepalive = keepalive
        self._lock = threading.Lock()
        # Tuples are replaced, never changed, so that publishing needs no lock.
        self._by_thread: dict[str, tuple[Stream, ...]] = {}

    def open(self, session_id: str, thread_id: str, previews: set[str]) -> Stream:
        stream = Stream(self, session_id, thread_id, previews)
        with self._lock:
            self._by_thread[thread_id] = (*self.on_thread(thread_id), stream)
        return stream

    def remove(self, stream: Stream) -> None:
        with self._lock:
            others = tuple(other for other in self.on_thread(stream.thread_id) if other is not stream)
            if others:
                self._by_thread[stream.thread_id] = others
            else:
                self._by_thread.pop(stream.thread_id, None)

    def on_thread(self, thread_id: str) -> tuple[Stream, ...]:
        return self._by_thread.get(thread_id, ())

    def of_session(self, session_id: str | None) -> list[Stream]:
        with self._lock:
            streams = [stream for group in self._by_thread.values() for stream in group]
        return [stream for stream in streams if session_id in (None, stream.session_id)]

    def publish(self, thread_id: str, body: bytes, preview_of: str | None = None) -> None:
        for stream in self.on_thread(thread_id):
            if not stream.stalled and (preview_of is None or preview_of in stream.previews):
                stream.write(frame(body))
