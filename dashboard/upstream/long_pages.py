"""Splits a long page of a list as it arrives. The API limits a page by count, and one event can take megabytes."""

import json
import re
from contextlib import suppress

from dashboard.trace.decoding import decode_at

MAX_PART_LENGTH = 2_000_000
"""A part is longer only by about the length of its longest item."""

_BEFORE_ITEMS = re.compile(r'\s*\{[^\[{]*?"data"\s*:\s*\[\s*')
_COMMA = re.compile(r"\s*,\s*(?=[^\s\]])")


class PageSplitter:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._room = MAX_PART_LENGTH

    def add(self, piece: str) -> str | None:
        """Once enough has come, takes out the items that are whole, and returns them as a page's JSON."""
        self._pieces.append(piece)
        self._room -= len(piece)
        if self._room > 0:
            return None
        part, rest = _split(self.rest())
        # Doubling keeps a very long item from being parsed again and again.
        self._pieces, self._room = [rest], max(MAX_PART_LENGTH, len(rest))
        return part

    def rest(self) -> str:
        """The page without the items that were taken out."""
        text, self._pieces = "".join(self._pieces), []
        return text


def _split(text: str) -> tuple[str | None, str]:
    if not (opening := _BEFORE_ITEMS.match(text)):
        return None, text
    start = end = following = opening.end()
    with suppress(json.JSONDecodeError):  # At the item that is cut off.
        while comma := _COMMA.match(text, decode_at(text, following)[1]):
            end, following = comma.span()
    return (f'{{"data":[{text[start:end]}]}}', opening[0] + text[following:]) if end > start else (None, text)
