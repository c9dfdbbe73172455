"""Faults to inject into requests and open streams."""

import re
import threading
from dataclasses import dataclass

from dashboard.simulator.streams import frame
from dashboard.simulator.wire import ApiError, encode, new_id, text_blocks
from dashboard.simulator.world import World


@dataclass
class Fault:
    kind: str
    times: int | None
    method: str | None
    path: re.Pattern[str]
    seconds: float | None = None
    error: ApiError | None = None

    def matches(self, method: str, path: str) -> bool:
        return self.times != 0 and self.method in (None, method) and bool(self.path.search(path))


class Faults:
    """`times=None` lasts until `clear`, and `path` is a regular expression searched in the request's path."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._lock = threading.Lock()
        self._armed: list[Fault] = []

    def refuse(
        self,
        status: int,
        times: int | None = 1,
        method: str | None = None,
        path: str | None = None,
        retry_after: float | None = None,
        message: str | None = None,
    ) -> None:
        """Answer with this status without handling the request."""
        error = ApiError(status, message or f"Simulated failure with status {status}")
        self._arm("refuse", times, method, path, retry_after, error)

    def drop_reply(self, times: int | None = 1, method: str | None = "POST", path: str | None = None) -> None:
        """Handle the request, then cut the connection with no usable response."""
        self._arm("drop_reply", times, method, path)

    def delay(self, seconds: float, times: int | None = 1, method: str | None = None, path: str | None = None) -> None:
        """Wait before handling the request. It is handled even if the client has given up by then."""
        self._arm("delay", times, method, path, seconds)

    def cut_streams(self, sid: str | None = None, mid_frame: bool = False) -> None:
        with self._world.change():
            for stream in self._world.streams.of_session(sid):
                if mid_frame:
                    whole = frame(encode({"id": new_id("sevt"), "type": "agent.message", "content": text_blocks("…")}))
                    stream.write(whole[: len(whole) // 2])
                stream.end(cut=True)

    def stall_streams(self, sid: str | None = None) -> None:
        """The streams that are open now go on with keepalives only."""
        for stream in self._world.streams.of_session(sid):
            stream.stalled = True

    def send_raw(self, sid: str, data: bytes, thread_id: str | None = None) -> None:
        with self._world.change():
            for stream in self._world.streams.on_thread(self._world.locate(sid, thread_id)[1].id):
                stream.write(data)

    def refuse_repeats(self) -> None:
        """Answer a second confirmation of a call with 400, instead of 200 and no effect."""
        self._world.refuse_repeats = True

    def clear(self) -> None:
        """Disarm every fault. Stalled streams carry new events again; what they missed stays lost."""
        with self._lock:
            self._armed.clear()
        self._world.refuse_repeats = False
        for stream in self._world.streams.of_session(None):
            stream.stalled = False

    def take(self, kind: str, method: str, path: str) -> Fault | None:
        """Use up one turn of the oldest fault of this kind that matches a request."""
        with self._lock:
            fault = next((each for each in self._armed if each.kind == kind and each.matches(method, path)), None)
            if fault and fault.times is not None:
                fault.times -= 1
                self._armed = [each for each in self._armed if each.times != 0]
            return fault

    def _arm(
        self,
        kind: str,
        times: int | None,
        method: str | None,
        path: str | None,
        seconds: float | None = None,
        error: ApiError | None = None,
    ) -> None:
        with self._lock:
            self._armed.append(Fault(kind, times, method and method.upper(), re.compile(path or ""), seconds, error))
