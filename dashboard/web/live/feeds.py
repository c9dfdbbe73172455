"""Runs one task for each watched view, which renders each update once for all of its watchers."""

import asyncio
import contextvars
import time
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import DatabaseError, InterfaceError
from django.utils.html import format_html

from dashboard.runtime import bus
from dashboard.runtime.tasks import FailureLog, keep_trying
from dashboard.runtime.urgency import urgent
from dashboard.store.database.transactions import DatabaseThread
from dashboard.web.live import swaps
from dashboard.web.live.views import Outdated, View
from dashboard.web.secrets.drawing import draw_masks

CHECK_SECONDS = 2.0
"""How often a feed checks without a hint from the bus. It then sends the cursor at least, as a heartbeat."""

MAX_FRAME_LENGTH = 128 * 1024
MAX_QUEUED_LENGTH = 2 * MAX_FRAME_LENGTH
"""Of one socket, besides the update that crosses this limit."""
_SUBSCRIPTION_INPUT = '<input type="hidden" id="subscription-{name}" name="{name}" value="{value}">'

Frames = tuple[str, ...]


class Outbox(asyncio.Queue[Frames | None]):
    """The updates that a socket has yet to send. None says that the page is outdated and must reload."""

    _length = 0

    def full(self) -> bool:
        return super().full() or self._length >= MAX_QUEUED_LENGTH

    def put_nowait(self, item: Frames | None) -> None:
        super().put_nowait(item)
        self._length += _length_of(item)

    def get_nowait(self) -> Frames | None:
        self._length -= _length_of(item := super().get_nowait())
        return item


def _length_of(frames: Frames | None) -> int:
    return sum(map(len, frames or ()))


_database = DatabaseThread("feeds")
_feeds: dict[View[Any, Any], "Feed"] = {}


@dataclass(eq=False)
class Watcher:
    cursor: Hashable
    outbox: Outbox
    sent_at: float = float("-inf")


@dataclass(frozen=True)
class _Delivery:
    frames: Frames | None
    cursor: Hashable
    has_changes: bool = True
    is_partial: bool = False


class Feed:
    def __init__(self, view: View[Any, Any]) -> None:
        self.view = view
        self.watchers: set[Watcher] = set()
        self.wakeup = bus.Wakeup()
        doing = f"Updating the {view.name} feed"
        self._failures = FailureLog(doing)
        # The task outlives the socket that started it, so it must not inherit that socket's context.
        self.task = asyncio.create_task(keep_trying(self._run, doing), context=contextvars.Context())

    async def _run(self) -> None:
        with ExitStack() as hints:
            for topic in self.view.topics:
                hints.enter_context(bus.listening(topic, self.wakeup.wake))
            while True:
                await self._round()
                await asyncio.sleep(self.view.pause)
                await self.wakeup.wait(CHECK_SECONDS)

    async def _round(self) -> None:
        """A watcher with a full outbox is left out and keeps its cursor, so it misses nothing."""
        ready = [watcher for watcher in self.watchers if not watcher.outbox.full()]
        with urgent():
            deliveries = await _database.run(self._prepare, {watcher.cursor for watcher in ready})
        now = time.monotonic()
        for watcher in ready:
            if not (delivery := deliveries.get(watcher.cursor)):
                continue  # No heartbeat goes out, so its page says that it is offline until an update works.
            if (delivery.has_changes or now - watcher.sent_at >= CHECK_SECONDS) and not watcher.outbox.full():
                watcher.outbox.put_nowait(delivery.frames)
                watcher.cursor, watcher.sent_at = delivery.cursor, now
                if delivery.is_partial:
                    self.wakeup.wake()

    def _prepare(self, cursors: set[Hashable]) -> dict[Hashable, _Delivery]:
        """Leaves out a cursor whose update fails, so that one page cannot hold up the others."""
        head, deliveries = self.view.head(), {}
        for cursor in cursors:
            try:
                deliveries[cursor] = self._delivery(cursor, head)
            except (DatabaseError, InterfaceError):
                raise  # The thread must reconnect.
            except Exception as error:
                self._failures.add(error)
        return deliveries

    def _delivery(self, cursor: Hashable, head: Any) -> _Delivery:
        try:
            update = self.view.since(cursor, head)
        except Outdated:
            return _Delivery(None, cursor)
        name, subscription = self.view.input_name, self.view.subscription(update.cursor)
        # The page's cursor moves last, so an update that is cut off is sent again whole.
        moved = swaps.morph(format_html(_SUBSCRIPTION_INPUT, name=name, value=subscription))
        has_changes = bool(update.swaps) or update.cursor != cursor
        drawn = [draw_masks(swap, can_reveal=getattr(self.view, "can_decide", False)) for swap in update.swaps]
        return _Delivery(_in_frames([*drawn, moved]), update.cursor, has_changes, update.is_partial)


def _in_frames(parts: list[str]) -> Frames:
    """Only a single swap that is longer than the limit makes a longer frame."""
    frames: list[list[str]] = []
    room = 0
    for part in parts:
        if len(part) > room:
            frames.append([])
            room = MAX_FRAME_LENGTH
        frames[-1].append(part)
        room -= len(part)
    return tuple(map("".join, frames))


@contextmanager
def watching(view: View[Any, Any], cursor: Hashable, outbox: Outbox) -> Iterator[View[Any, Any]]:
    """Fills the outbox with all that has changed in the view since the cursor, and with each later change."""
    if view not in _feeds:
        _feeds[view] = Feed(view)
    feed, watcher = _feeds[view], Watcher(cursor, outbox)
    feed.watchers.add(watcher)
    feed.wakeup.wake()
    try:
        yield feed.view
    finally:
        feed.watchers.remove(watcher)
        if not feed.watchers:
            _feeds.pop(view).task.cancel()
