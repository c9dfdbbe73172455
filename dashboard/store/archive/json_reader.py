"""Reads JSON one item at a time, so that a file can be refused before most of it is in memory as objects."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dashboard.trace.decoding import decode_at, end_of_container

_CHUNK_LENGTH = 64 * 1024
_SPACE = re.compile(r"[\s\ufeff]*")  # Files that were joined keep each one's byte order mark.


class BrokenFile(Exception):
    """Says where the fault is, and what it is."""


class JsonReader:
    """A position in a text. Each step of `values`, `items` and `names` stops at a value, which the caller must read."""

    def __init__(self, text: str, max_values: int) -> None:
        self.position = 0
        self._max_values = max_values
        # The decoder cannot be stopped inside a value, so it is never shown the text beyond the limit.
        self._text = text[: _length_within(text, max_values)]
        self._is_cut = len(self._text) < len(text)

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        if space := _SPACE.match(self._text, self.position):
            self.position = space.end()
        return self._text[self.position : self.position + 1]

    def values(self) -> Iterator[int]:
        """Steps through the values that follow one another in the text. Yields the line on which each starts."""
        line, start = 1, 0
        while self.peek():
            line, start = line + self._text.count("\n", start, self.position), self.position
            yield line
        if self._is_cut:
            raise self._too_many()

    def items(self) -> Iterator[int]:
        """Steps through the array that comes next. Yields each item's number, from 1."""
        return self._steps("[", "]")

    def names(self) -> Iterator[str]:
        """Steps through the object that comes next."""
        for _ in self._steps("{", "}"):
            if self.peek() != '"':
                raise self._invalid("Expecting property name enclosed in double quotes", self.position)
            name = self.read()
            self._pass(":")
            yield name

    def has_name(self, *wanted: str) -> bool:
        """Whether the next value is an object with one of these names before any fault. Consumes nothing."""
        with self._looking_ahead():
            return self._skip_to(*wanted)
        return False

    def field(self, name: str) -> Any:
        """The text or number that the next object has under this name, or None. Consumes nothing."""
        with self._looking_ahead():
            if self._skip_to(name) and self.peek() not in ("[", "{"):
                return self.read()
        return None

    def first_item_has_name(self, wanted: str) -> bool:
        """Consumes nothing."""
        with self._looking_ahead():
            self._pass("[")
            return self._skip_to(wanted)
        return False

    def read(self) -> Any:
        """The next value, whole."""
        self.peek()
        try:
            value, self.position = decode_at(self._text, self.position)
        except json.JSONDecodeError as error:
            raise self._invalid(error.msg.removesuffix(" at"), error.pos) from None
        return value

    @contextmanager
    def _looking_ahead(self) -> Iterator[None]:
        start = self.position
        try:
            with suppress(BrokenFile, json.JSONDecodeError):
                yield
        finally:
            self.position = start

    def _skip_to(self, *wanted: str) -> bool:
        for name in self.names() if self.peek() == "{" else ():
            if name in wanted:
                return True
            if self.peek() in ("[", "{"):
                self.position = end_of_container(self._text, self.position)
            else:
                self.read()
        return False

    def _steps(self, opening: str, closing: str) -> Iterator[int]:
        self._pass(opening)
        number = 0
        while self.peek() != closing:
            if number:
                self._pass(",")
            number += 1
            yield number
        self._pass(closing)

    def _pass(self, character: str) -> None:
        if self.peek() != character:
            raise self._invalid(f"Expecting '{character}' delimiter", self.position)
        self.position += 1

    def _invalid(self, cause: str, position: int) -> BrokenFile:
        if self._is_cut:
            return self._too_many()
        if _SPACE.fullmatch(self._text, position):
            cause = "the file ends too early"
        elif self._text.startswith("```", position):
            cause = "remove the Markdown fence"
        elif self._text.startswith(("//", "/*", "#"), position):
            cause = "remove the comment"
        elif self._text.startswith(("]", "}"), position) and self._text[:position].rstrip().endswith(","):
            cause = "remove the comma before this bracket"
        place = json.JSONDecodeError(cause, self._text, position)
        return BrokenFile(f"Line {place.lineno}, column {place.colno}: not valid JSON ({cause}).")

    def _too_many(self) -> BrokenFile:
        return BrokenFile(f"The file is over the limit of {self._max_values:,} JSON values.")


def _length_within(text: str, max_values: int) -> int:
    """How much of the text holds `max_values`, to the nearest chunk. Counts `,`, `[` and `{` outside strings."""
    length, count, is_in_string = 0, 0, False
    while length < len(text) and count <= max_values:
        chunk = text[length : length + _CHUNK_LENGTH].replace("\\\\", "").replace('\\"', "")
        length += _CHUNK_LENGTH + chunk.endswith("\\")  # Skips a character whose backslash ends the chunk.
        parts = chunk.split('"')
        count += sum(map("".join(parts[is_in_string::2]).count, ",[{"))
        is_in_string ^= len(parts) % 2 == 0
    return length
