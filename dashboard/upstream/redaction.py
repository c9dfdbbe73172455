"""Keeps Threadboard's own API key out of everything that it stores or shows."""

import re
from functools import cache
from typing import Any

from dashboard.trace.decoding import decode
from dashboard.trace.fields import Json, label, mapping, sequence

PLACEHOLDER = "[key]"
MIN_KEY_LENGTH = 20
"""A shorter key is a stand-in such as `test`, and replacing it would damage ordinary text."""
MAX_SHOWN = 7
"""How many characters of the key in a row get through when it comes in pieces. Those are `sk-ant-`."""
MAX_OPEN_MESSAGES = 64

_ESCAPED_ASCII = re.compile(r"\\(?:u00[2-7]|/)")


def redact(text: str, key: str) -> str:
    """Also replaces the key where JSON escapes spell it. JSON stays valid."""
    if len(key) < MIN_KEY_LENGTH:
        return text
    return _spellings(key).sub(PLACEHOLDER, text) if _ESCAPED_ASCII.search(text) else text.replace(key, PLACEHOLDER)


def decode_redacted(text: str, key: str) -> Any:
    """Parses a frame or a response of the API. Raises `ValueError`."""
    value = decode(redact(text, key))
    for event in (value, *sequence(mapping(value).get("data"))):
        if len(content := sequence(mapping(event).get("content"))) > 1:
            _redact_across(content, key)
    return value


class PreviewRedactor:
    """Follows the messages of one stream, whose text comes a few characters to a frame."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._messages: dict[str, _PieceRedactor] = {}

    def redact(self, frame: Json | None) -> Json | None:
        if not frame or "delta" not in frame:
            return frame
        content = mapping(mapping(frame["delta"]).get("content"))
        if isinstance(content.get("text"), str):
            event_id = label(frame.get("event_id"))
            message = self._messages[event_id] = self._messages.pop(event_id, _PieceRedactor(self._key))
            content["text"] = message.redact(content["text"])
            if len(self._messages) > MAX_OPEN_MESSAGES:
                del self._messages[next(iter(self._messages))]
        return frame


class _PieceRedactor:
    """Hides any long part of the key, not just the whole: a stream can open, or lose a frame, in the middle of it."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._recent = ""
        self._is_hiding = False

    def redact(self, piece: str) -> str:
        if len(self._key) < MIN_KEY_LENGTH:
            return piece
        shown = []
        for character in piece:
            self._recent = self._recent[-MAX_SHOWN:] + character
            is_secret = len(self._recent) > MAX_SHOWN and self._recent in self._key
            if not is_secret:
                shown.append(character)
            elif not self._is_hiding:
                shown.append(PLACEHOLDER)
            self._is_hiding = is_secret
        return "".join(shown)


def _redact_across(content: list[Any], key: str) -> None:
    blocks = [block for block in content if isinstance(mapping(block).get("text"), str)]
    if key in "".join(block["text"] for block in blocks):
        redactor = _PieceRedactor(key)
        for block in blocks:
            block["text"] = redactor.redact(block["text"])


@cache
def _spellings(key: str) -> re.Pattern[str]:
    """JSON inside a JSON string doubles its backslashes, so an escape may begin with any number of them."""

    def spellings_of(character: str) -> str:
        escape = f"u(?i:{ord(character):04x})" + ("|/" if character == "/" else "")
        return rf"(?:{re.escape(character)}|(?<!\\)\\++(?:{escape}))"

    return re.compile("".join(map(spellings_of, key)))
