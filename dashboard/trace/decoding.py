"""Parses JSON that an agent had a hand in, so that no value in it can make the whole unreadable."""

import json
import re
from contextlib import suppress
from typing import Any

MAX_DEPTH = 500
"""Half of Python's recursion limit, which leaves room to encode and compare the value from any caller."""
TOO_DEEP = "Nested too deep to parse, so kept as text: "

# Python refuses an integer of more than 4,300 digits.
_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 4000 else digits)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?P<open>[\[{])|(?P<close>[]}])', re.DOTALL)


def decode(text: str) -> Any:
    """As `json.loads`, but an array or object below `MAX_DEPTH` becomes a string: `TOO_DEEP`, then its JSON."""
    with suppress(RecursionError):
        value = _DECODER.decode(text)
        if len(text) <= 2 * MAX_DEPTH or not is_deeper_than(MAX_DEPTH, value):
            return value
    return _DECODER.decode(_quote_deep_values(text))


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


def _quote_deep_values(text: str) -> str:
    pieces, done, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token.lastgroup == "open":
            depth += 1
            if depth == MAX_DEPTH + 1:
                pieces.append(text[done : token.start()])
                done = token.start()
        elif token.lastgroup == "close":
            depth -= 1
            if depth == MAX_DEPTH:
                pieces.append(json.dumps(TOO_DEEP + text[done : token.end()]))
                done = token.end()
    if depth > 0:
        raise ValueError("The JSON ends inside an array or object.")
    return "".join(pieces) + text[done:]
