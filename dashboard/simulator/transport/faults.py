"""Faults to inject into requests and open streams."""

import asyncio
import re
import threading
from concurrent.futures import Future
from dataclasses import dataclass

from dashboard.simulator.state.world import Quirks, World
from dashboard.simulator.transport.streams import frame
from dashboard.simulator.wire import ApiError, encode, new_id, text_blocks


class Hold:
    """Keeps requests waiting until `release`. `arrived` is set once the first of them waits."""

    def __init__(self) -> None:
        self.arrived = threading.Event()
        self._lock = threading.Lock()
        self._release: Future[None] = Future()

    @property
    def released(self) -> bool:
        return self._release.done()

    def release(self) -> None:
        with self._lock:
            if not self.released:
                self._release.set_result(None)

    async def wait(self) -> None:
        self.arrived.set()
        # Shielded, so that cancelling one request does not cancel the future that the others wait for.
        await asyncio.shield(asyncio.wrap_future(self._release))


@dataclass
class Fault:
    kind: str
    times: int | None
    method: str | None
    path: re.Pattern[str]
    seconds: float | None = None
    error: ApiError | None = None
    hold: Hold | None = None

    def matches(self, method: str, path: str) -> bool:
        spent = self.times == 0 or (self.hold is not None and self.hold.released)
        return not spent and self.method in (None, method) and bool(self.path.search(path))


class Faults:
    """`times=None` lasts until `clear`, and `path` is a regular expression searched in the request's path."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._lock = threading.Lock()
        self._armed: list[Fault] = []
        self._holds: list[Hold] = []

    def refuse(
        self,
        status: int,
        times: int | None = 1,
        method: str | None = None,
        path: str | None = None,
        retry_after: float | None = None,
        message: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        """Answer with this status without handling the request."""
        error = ApiError(status, message or f"Simulated failure with status {status}")
        error.headers = headers or {}
        self._arm("refuse", times, method, path, retry_after, error)

    def drop_reply(self, times: int | None = 1, method: str | None = "POST", path: str | None = None) -> None:
        """Handle the request, then cut the connection with no usable response."""
        self._arm("drop_reply", times, method, path)

    def delay(self, seconds: float, times: int | None = 1, method: str | None = None, path: str | None = None) -> None:
        """Wait before handling the request. It is handled even if the client has given up by then."""
        self._arm("delay", times, method, path, seconds)

    def delay_reply(
        self, seconds: float, times: int | None = 1, method: str | None = None, path: str | None = None
    ) -> None:
        """Handle the request at once, and wait before answering."""
        self._arm("delay_reply", times, method, path, seconds)

    def hold(
        self, times: int | None = 1, method: str | None = None, path: str | None = None, handled: bool = False
    ) -> Hold:
        """Like `delay`, or with `handled` like `delay_reply`, but lasting until the hold is released."""
        hold = Hold()
        self._arm("delay_reply" if handled else "delay", times, method, path, hold=hold)
        with self._lock:
            self._holds.append(hold)
        return hold

    def release(self) -> None:
        """Release every hold."""
        with self._lock:
            holds, self._holds = self._holds, []
        for hold in holds:
            hold.release()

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

    def refuse_repeats(self, enabled: bool = True) -> None:
        """Answer a second confirmation of a call with 400, instead of 200 and no effect."""
        self._world.quirks.refuse_repeats = enabled

    def omit_empty_data(self, enabled: bool = True) -> None:
        """An empty list comes without `data`."""
        self._world.quirks.omit_empty_data = enabled

    def self_hosted(self, enabled: bool = True) -> None:
        """Refuses what the vendor's self-hosted server refuses under its default settings."""
        self._world.quirks.self_hosted = enabled

    def stamp_answers_late(self, enabled: bool = True) -> None:
        """An answer takes effect at once, and is stamped after the call's result and the thread's next idle event."""
        self._world.quirks.stamp_answers_late = enabled

    def idle_early(self, enabled: bool = True) -> None:
        """When the only running thread is a child that asks, the session first idles with `end_turn`."""
        self._world.quirks.idle_early = enabled

    def cross_post_with_new_ids(self, enabled: bool = True) -> None:
        """A child's event has one id in its own log and another in the session's. An answer may name either."""
        self._world.quirks.cross_post_with_new_ids = enabled

    def lose_webhooks(self, enabled: bool = True) -> None:
        self._world.quirks.lose_webhooks = enabled

    def repeat_webhooks(self, enabled: bool = True) -> None:
        """Each webhook is sent twice, with the same id."""
        self._world.quirks.repeat_webhooks = enabled

    def clear(self) -> None:
        """Disarm every fault. Stalled streams carry new events again; what they missed stays lost."""
        with self._lock:
            self._armed.clear()
        self.release()
        self._world.quirks = Quirks()
        for stream in self._world.streams.of_session(None):
            stream.stalled = False

    def take(self, kind: str, method: str, path: str) -> Fault | None:
        """Use up one occurrence of the oldest fault of this kind that matches a request."""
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
        hold: Hold | None = None,
    ) -> None:
        fault = Fault(kind, times, method and method.upper(), re.compile(path or ""), seconds, error, hold)
        with self._lock:
            self._armed.append(fault)
