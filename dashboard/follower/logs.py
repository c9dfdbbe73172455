"""Follows one log: streams it, and lists it after each (re)connect and on a timer."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import IntEnum

from dashboard.follower.context import Context
from dashboard.runtime import bus
from dashboard.runtime.retry import Backoff
from dashboard.runtime.tasks import Jobs, keep_trying, log_failure
from dashboard.trace.events import PREVIEW_TYPES, Event
from dashboard.trace.secrets.previews import PreviewMasker
from dashboard.upstream.budget import Urgency
from dashboard.upstream.client import Frame

logger = logging.getLogger(__name__)

_STABLE_STREAM_SECONDS = 60
MAX_STREAM_LAG_SECONDS = 1
MAX_CATCH_UP_WAIT_SECONDS = 1
MAX_DRAIN_WAIT_SECONDS = 30
_DRAIN_CHECK_SECONDS = 0.4


class Rank(IntEnum):
    """Which logs get a stream first when there are not enough streams. Lowest first."""

    ACTIVE_SESSION = 0
    WATCHED_CHILD = 1
    CHILD = 2
    IDLE_SESSION = 3


class LogFollower:
    def __init__(
        self,
        context: Context,
        session_id: str,
        log: str,
        *,
        read: Callable[[], Awaitable[int]],
        urgency: Urgency,
        rank: Callable[[], Rank],
        is_watched: Callable[[], bool],
        is_new_work: Callable[[], bool],
    ) -> None:
        """`read` lists the log to its end, and returns how many events were new."""
        self._context = context
        self._previews = PreviewMasker(log)
        self._session_id = session_id
        self._log = log
        self._read = read
        self._urgency = urgency
        self._is_watched = is_watched
        self._due = bus.Wakeup()
        self._stream = Jobs()
        self._opened_at: float | None = None
        self._caught_up_from = 0.0
        self._has_caught_up = asyncio.Event()
        self.rank = rank
        self.is_new_work = is_new_work
        self.has_slot = False
        self._last_event_at = 0.0
        self._is_waiting_for_writer = False
        self.last_read_at: float | None = time.monotonic()
        """When its last read ended; None while one is due or under way."""
        self._stale_marks: list[float] = []

    @property
    def is_streaming(self) -> bool:
        return self._opened_at is not None

    @property
    def last_event_at(self) -> float:
        """A stream that waits for the writer is not silent."""
        return time.monotonic() if self._is_waiting_for_writer else self._last_event_at

    @property
    def _is_backed_up(self) -> bool:
        is_delivering = self._has_caught_up.is_set() and time.monotonic() - self.last_event_at < MAX_STREAM_LAG_SECONDS
        return is_delivering and self.is_streaming and self._context.writer.is_behind

    @property
    def stale_for(self) -> float:
        """Seconds since the first sign of missing events that no read has yet covered, or 0."""
        return time.monotonic() - self._stale_marks[0] if self._stale_marks else 0

    @property
    def may_miss_events(self) -> bool:
        """It is stale, or its stream has yet to open and catch up."""
        return bool(self._stale_marks) or (self.has_slot and not (self.is_streaming and self._has_caught_up.is_set()))

    def read_soon(self) -> None:
        self._due.wake()

    def mark_stale(self) -> None:
        """Notes that events may be missing. Keeps the first and the latest time; a read must start after the latest."""
        self._stale_marks[1:] = [time.monotonic()]

    def resync(self) -> None:
        """Marks the log as stale, and reads it."""
        self.mark_stale()
        self.read_soon()

    def give_slot(self, has_slot: bool) -> None:
        self.has_slot = has_slot
        if has_slot:
            self._stream.ensure("stream", self._keep_streaming)
        else:
            self._stream.drop("stream")

    async def run(self) -> None:
        async with self._stream:
            while await self._due.wait():
                self.last_read_at = None
                await self._let_stream_drain()
                await keep_trying(self._reconcile, f"Reading {self._name}", max_pause=30)

    async def _let_stream_drain(self) -> None:
        """A list would bring again the events that wait in the socket, and so add to the backlog."""
        deadline = time.monotonic() + MAX_DRAIN_WAIT_SECONDS
        while self._is_backed_up and time.monotonic() < deadline:
            await asyncio.sleep(_DRAIN_CHECK_SECONDS)

    async def _reconcile(self) -> None:
        began = time.monotonic()
        streamed_throughout = self._opened_at is not None and self._opened_at < self._caught_up_from
        new_count = await self._read()
        self.last_read_at, self._caught_up_from = time.monotonic(), began
        self._stale_marks = [at for at in self._stale_marks if at > began]
        if self._opened_at is not None and self._opened_at < began:
            self._has_caught_up.set()
        if new_count and streamed_throughout:
            await asyncio.sleep(MAX_STREAM_LAG_SECONDS)
            if self.last_event_at < began and self.has_slot:
                logger.warning("The stream of %s is open but missed events; opening it again", self._name)
                self._stream.drop("stream")
                self.give_slot(True)

    async def _keep_streaming(self) -> None:
        """Unlike `keep_trying`, this also reconnects after a clean end, and pauses less once a stream has worked."""
        backoff = Backoff(first=0.25)
        while True:
            began, failure = time.monotonic(), None
            try:
                await self._relay()
            except Exception as error:
                log_failure(failure := error, f"Streaming {self._name}")
            if self.last_event_at > began or time.monotonic() > began + _STABLE_STREAM_SECONDS:
                backoff.reset()
            await backoff.pause(failure)

    async def _relay(self) -> None:
        async with self._context.api.stream(self._session_id, self._log, self._urgency) as frames:
            opened_at = self._opened_at = time.monotonic()
            try:
                await self._catch_up()
                async for frame in frames:
                    await self._take(frame)
            finally:
                if self._opened_at == opened_at:
                    self._opened_at = None
                    self.mark_stale()

    async def _take(self, frame: Frame) -> None:
        if frame.data is None:
            logger.warning("A frame of %s cannot be read; listing the log instead", self._name)
            self.resync()
        elif frame.data.get("type") not in PREVIEW_TYPES:
            event, put = Event.read(self._log, frame.data), self._context.writer.put
            self._is_waiting_for_writer = True
            try:
                await put(self._session_id, event, frame.size, is_watched=self._is_watched(), on_lost=self.resync)
            finally:
                self._is_waiting_for_writer, self._last_event_at = False, time.monotonic()
        elif preview := self._previews.preview_of(frame.data):
            bus.publish(bus.preview_topic(self._session_id), preview)

    async def _catch_up(self) -> None:
        """Lists what the stream missed. Waits briefly, since only the list orders events of equal timestamps."""
        self._has_caught_up.clear()
        self.read_soon()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_caught_up.wait(), MAX_CATCH_UP_WAIT_SECONDS)

    @property
    def _name(self) -> str:
        return f"{self._session_id} {self._log}".strip()
