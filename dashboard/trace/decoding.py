"""Parses JSON that holds an agent's output, so that no value in it can make the whole unreadable."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

MAX_DEPTH = 500
"""Half of Python's recursion limit, which leaves room to encode and compare the value from any caller."""
TOO_DEEP = "Nested too deep to parse, so kept as text: "

# Python refuses an integer of more than 4,300 digits.
_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 4000 else digits)
_NEXT_BRACKET = re.compile(r'(?>[^"\[\]{}]++|"(?>[^"\\]++|\\.)*+"?)*+(?:(?P<open>[\[{])|(?P<close>[]}])|\Z)', re.DOTALL)


def decode(text: str) -> Any:
    """As `json.loads`, but an array or object below `MAX_DEPTH` becomes a string: `TOO_DEEP`, then its JSON."""
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError):  # It refuses lone surrogates, NaN and huge numbers.
        return _decode_slowly(text)
    return _decode_slowly(text) if _is_too_deep(value, text) else value


def _decode_slowly(text: str) -> Any:
    text = text.strip(" \t\r\n")
    value, end = decode_at(text, 0)
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def decode_at(text: str, start: int) -> tuple[Any, int]:
    """As `decode`, for the value that begins at `start`. Also gives its end. Raises `json.JSONDecodeError`."""
    with suppress(RecursionError):
        value, end = _DECODER.raw_decode(text, start)
        if not _is_too_deep(value, text[start:end]):
            return value, end
    quoted, end = _quote_deep_values(text, start)
    try:
        return _DECODER.decode(quoted), end
    except json.JSONDecodeError as error:  # Its position is in the quoted text.
        raise json.JSONDecodeError(f"{error.msg} in the value that starts here", text, start) from None


def end_of_container(text: str, start: int) -> int:
    """Where the array or object that begins at `start` ends. Builds nothing, and checks only the brackets."""
    return max(bracket.end() for _, bracket in _brackets(text, start))


def is_deeper_than(depth: int, value: Any) -> bool:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(depth):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


def _is_too_deep(value: Any, text: str) -> bool:
    return text.count("[") + text.count("{") > MAX_DEPTH and is_deeper_than(MAX_DEPTH, value)


def _quote_deep_values(text: str, start: int) -> tuple[str, int]:
    pieces, done = [], start
    for depth, bracket in _brackets(text, start):
        if depth == MAX_DEPTH + 1:
            end = bracket.start("open") if bracket["open"] else bracket.end()
            pieces.append(text[done:end] if bracket["open"] else json.dumps(TOO_DEEP + text[done:end]))
            done = end
    return "".join(pieces) + text[done : bracket.end()], bracket.end()


def _brackets(text: str, start: int) -> Iterator[tuple[int, re.Match[str]]]:
    """Each bracket of the array or object at `start`, with the depth of what it opens or closes."""
    depth = 0
    for bracket in _NEXT_BRACKET.finditer(text, start):
        if not bracket.lastgroup:
            raise json.JSONDecodeError("The JSON ends inside an array or object", text, len(text))
        depth += bracket.lastgroup == "open"
        yield depth, bracket
        depth -= bracket.lastgroup == "close"
        if not depth:
            return
