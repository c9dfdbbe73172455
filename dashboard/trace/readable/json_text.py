"""Formats JSON token by token. Parsing and dumping it would round numbers and drop repeated keys."""

import json
import re
from collections.abc import Iterator

from dashboard.trace.readable.terminal import Run, terminal_text

MAX_INDENTED_DEPTH = 20

_START = re.compile(r"[ \t\r\n]*+(?=[{\[])")
_BETWEEN_VALUES = re.compile(r"[ \t\r]*+(?:\n[ \t\r\n]*+|\Z)")
_TOKEN = re.compile(
    r'(?P<string>"(?>[^"\\]++|\\.)*+")(?P<key>\s*+:)?'
    r'|(?P<flat>\[[^\[\]{}"]{0,200}+\]|\{\s*+\})'
    r"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<comma>,)|[^\s,\]}]++"
)
# It only checks the syntax, so it keeps no objects or numbers.
_CHECKER = json.JSONDecoder(object_pairs_hook=bool, parse_int=bool, parse_float=bool)
_BREAKS = ["\n" + "  " * depth for depth in range(MAX_INDENTED_DEPTH + 1)]


def is_json(text: str) -> bool:
    """Whether it is an object or an array, or several, each on lines of its own."""
    end = 0
    while start := _START.match(text, end):
        try:
            gap = _BETWEEN_VALUES.match(text, _CHECKER.raw_decode(text, start.end())[1])
        except (ValueError, RecursionError):
            return False
        if not gap:
            return False
        end = gap.end()
    return 0 < end == len(text)


def json_runs(text: str) -> Iterator[Run]:
    """Of a text that `is_json`."""
    depth = 0
    for index, token in enumerate(_TOKEN.finditer(text)):
        kind = token.lastgroup
        if index and not depth:
            yield "\n", ""
        if kind == "key":
            yield _read(token["string"], depth), "t-name"
            yield ": ", ""
        elif kind == "string":
            yield _read(token[0], depth), "t-string"
        elif kind == "flat":
            yield "".join(token[0].split()).replace(",", ", "), ""
        elif kind == "open":
            depth += 1
            yield token[0] + _line_break(depth), ""
        elif kind == "close":
            depth -= 1
            yield _line_break(depth) + token[0], ""
        elif kind == "comma":
            yield "," + _line_break(depth), ""
        else:
            yield token[0], "t-value"


def _line_break(depth: int) -> str:
    return _BREAKS[depth] if depth <= MAX_INDENTED_DEPTH else " "


def _read(string: str, depth: int) -> str:
    """Further lines are indented past the key, so that they cannot pass for members of the object."""
    if "\\" not in string:
        return string
    lines = terminal_text(json.loads(string))
    return '"' + lines.replace("\n", _BREAKS[min(depth + 1, MAX_INDENTED_DEPTH)]) + '"'
