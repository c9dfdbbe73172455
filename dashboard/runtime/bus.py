"""Messages that say that something changed. One may be lost, so every listener also checks the database on a timer."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

INBOX = "inbox"
"""A request entered the inbox or changed."""
SESSIONS = "sessions"
"""Some session changed."""
SYNC = "sync"
"""What we know of the follower and the API changed."""
WORK = "work"
"""A session may need following, or following in another way."""
HINTS = "hints"
"""A webhook named a session."""
DECISIONS = "decisions"
"""A decision waits to be delivered."""
ATTENTION = "attention"
"""An attention item was raised, changed or cleared."""
INGEST_BEHIND = "ingest behind"
"""Streams wait for a writer. It is repeated twice a second for as long as they do."""
PAUSE = "pause"
"""Bulk work should pause for a request. It carries a key, and the seconds from now until that key's pause ends."""
ACCESS = "access"
"""Someone logged out, was disabled or changed role."""
EVERYTHING = "*"
"""Gets each message that this process publishes, as a pair of topic and payload."""

Listener = Callable[[Any], None]

_listeners: defaultdict[str, dict[Listener, asyncio.AbstractEventLoop]] = defaultdict(dict)


def session_topic(session_id: str) -> str:
    return f"session:{session_id}"


def preview_topic(session_id: str) -> str:
    """Carries text that a model is still writing, as `trace.previews.Preview` fields. It is never stored."""
    return f"preview:{session_id}"


def publish(topic: str, payload: Any = None) -> None:
    """Tells the topic's listeners in every process. Safe from any thread."""
    deliver(topic, payload)
    tell_other_processes(topic, payload)


def tell_other_processes(topic: str, payload: Any) -> None:
    deliver(EVERYTHING, (topic, payload))


def deliver(topic: str, payload: Any) -> None:
    """Calls the topic's listeners in this process, each on its own event loop."""
    for listener, loop in tuple(_listeners.get(topic, {}).items()):
        with suppress(RuntimeError):  # Its loop has closed.
            loop.call_soon_threadsafe(listener, payload)


@contextmanager
def listening(topic: str, listener: Listener) -> Iterator[None]:
    _listeners[topic][listener] = asyncio.get_running_loop()
    try:
        yield
    finally:
        del _listeners[topic][listener]
        if not _listeners[topic]:
            del _listeners[topic]


class Wakeup:
    """Wakes one task. Any number of calls while that task is busy count as one."""

    def __init__(self) -> None:
        self._is_due = asyncio.Event()

    def wake(self, _payload: Any = None) -> None:
        self._is_due.set()

    async def wait(self, at_most: float | None = None) -> bool:
        """Returns whether it was woken, as opposed to the time running out."""
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most):
                await self._is_due.wait()
        was_woken = self._is_due.is_set()
        self._is_due.clear()
        return was_woken


@contextmanager
def wakeup_on(*topics: str) -> Iterator[Wakeup]:
    wakeup = Wakeup()
    with ExitStack() as stack:
        for topic in topics:
            stack.enter_context(listening(topic, wakeup.wake))
        yield wakeup
