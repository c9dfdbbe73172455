"""Passes on the text that models are writing. It is disposable: the stored event replaces it."""

import asyncio
from contextlib import suppress

from dashboard.trace.previews import Preview
from dashboard.web.live.feeds import Frames, Outbox
from dashboard.web.transcript.previews import draw_pieces

GATHER_SECONDS = 0.05
MAX_BLOCKS = 64
MAX_CHARACTERS = 8_000


class PreviewRelay:
    """Joins the pieces that come between two of a socket's frames, and drops what a slow socket would pile up."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._pending: dict[tuple[str, int], Preview] = {}

    def add(self, piece: Preview) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._wake_sender)
        key = piece["event_id"], piece["index"]
        if key in self._pending or len(self._pending) < MAX_BLOCKS:
            joined = self._pending.setdefault(key, {**piece, "text": ""})
            joined["text"] = (joined["text"] + piece["text"])[:MAX_CHARACTERS]

    def take(self) -> Frames:
        pieces, self._pending = list(self._pending.values()), {}
        return (draw_pieces(pieces),) if pieces else ()

    def _wake_sender(self) -> None:
        with suppress(asyncio.QueueFull):  # Then the sender has work already.
            self._outbox.put_nowait(())
