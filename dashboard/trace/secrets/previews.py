"""Masks a message while it is written, by holding back each word until it is known not to be a credential."""

import re
from dataclasses import dataclass

from dashboard.trace.fields import Json
from dashboard.trace.secrets.finding import find_secrets
from dashboard.trace.secrets.replacing import mask_of
from dashboard.trace.text.previews import Preview, preview_of

MAX_CONTEXT = 300
MAX_KEY_LENGTH = 10_000

_ORDINARY_WORD = re.compile(r"[^A-Z0-9_=:/+-]*+(?:[A-Z]|\d{1,4}+(?![A-Za-z:]))?[^A-Z0-9_=:/+-]*+:?")
_ANY_ENDING = "Zq7" * 14
# A stream can open, or lose a frame, in the middle of a credential. The rest of it then has no known shape.
_RANDOM_RUN = re.compile(r"(?<![A-Za-z0-9+])(?=[a-z0-9+]*+[A-Z])(?=[A-Za-z+]*+\d)(?=[A-Z0-9+]*+[a-z])[A-Za-z0-9+]{16,}")


@dataclass
class _Message:
    event_id: str
    text: str = ""
    """Its latest part."""
    sent: int = 0
    """How much of `text` has been passed on."""
    is_in_secret: bool = False

    def add(self, piece: str) -> str:
        self.text += piece
        word = "" if self.text[-1].isspace() else self.text.rsplit(None, 1)[-1]
        end = len(self.text) - len(word)
        if word and _ORDINARY_WORD.fullmatch(word):
            could_be = find_secrets(self.text + _ANY_ENDING)
            end = end if could_be and could_be[-1].end > end else len(self.text)
        return self.release(len(self.text) if len(word) > MAX_KEY_LENGTH else end)

    def release(self, end: int) -> str:
        if end <= self.sent:
            return ""
        shown = []
        for secret in find_secrets(self.text[:end]):
            if secret.end > self.sent:
                if secret.start >= self.sent or not self.is_in_secret:
                    shown += [self.text[self.sent : secret.start], mask_of(secret)]
                self.sent, self.is_in_secret = secret.end, True
        shown.append(rest := self.text[self.sent : end])
        self.is_in_secret = self.is_in_secret and not rest.strip()
        key_start = self.text.rfind("-----BEGIN", max(0, end - MAX_KEY_LENGTH), end)
        dropped = max(0, min(end - MAX_CONTEXT, key_start if key_start >= 0 else end))
        self.text, self.sent = self.text[dropped:], end - dropped
        return _RANDOM_RUN.sub("…", "".join(shown))


class PreviewMasker:
    """Follows one log, whose thread writes one message at a time."""

    def __init__(self, log: str) -> None:
        self._log = log
        self._message = _Message("")

    def preview_of(self, frame: Json) -> Preview | None:
        """A word that is held back at the end of a block goes with the next, since a credential may continue there."""
        if not (piece := preview_of(self._log, frame)):
            return None
        if piece["event_id"] != self._message.event_id:
            self._message = _Message(piece["event_id"])
        text = self._message.add(piece["text"])
        return {**piece, "text": text} if text else None
