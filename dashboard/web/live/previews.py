"""Passes on the text that models are writing. It is disposable: the stored event replaces it."""

import asyncio
from contextlib import suppress

from dashboard.trace.text.previews import Preview
from dashboard.web.live.feeds import Frames, Outbox
from dashboard.web.transcript.live import TraceView

GATHER_SECONDS = 0.05
MAX_CHARACTERS = 20_000
"""Of one message."""


class PreviewRelay:
    """Joins the pieces that come between two of a socket's frames. A thread writes one message at a time."""

    def __init__(self, outbox: Outbox) -> None:
        self.view: TraceView | None = None
        """The instance that the feed uses, which knows the speakers."""
        self._outbox = outbox
        self._pending: dict[str, Preview] = {}
        self._progress: dict[str, tuple[str, int, int]] = {}
        """For each thread: its message's id, the index of the content block, and the characters so far."""

    def add(self, piece: Preview) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._wake_sender)
        thread_id = piece["thread_id"]
        event_id, index, length = self._progress.get(thread_id, ("", 0, 0))
        if event_id != piece["event_id"]:
            index, length = piece["index"], 0
            self._pending.pop(thread_id, None)
        if text := (("" if index == piece["index"] else "\n\n") + piece["text"])[: MAX_CHARACTERS - length]:
            self._pending.setdefault(thread_id, {**piece, "text": ""})["text"] += text
            self._progress[thread_id] = piece["event_id"], piece["index"], length + len(text)

    def take(self) -> Frames:
        pieces, self._pending = list(self._pending.values()), {}
        return (frame,) if self.view and (frame := self.view.draw_previews(pieces)) else ()

    def _wake_sender(self) -> None:
        with suppress(asyncio.QueueFull):  # Then the sender has work already.
            self._outbox.put_nowait(())
