import hashlib
import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from dashboard.trace.secrets.shapes import PRIVATE_KEY, matches

MIN_TEXT_LENGTH = 10
MAX_REMEMBERED_LENGTH = 32

# A colour code, an escape of JSON, whose backslashes double in each string around it, or a quote in HTML.
ESCAPE = re.compile(
    r"\x1b(?:\[[0-9;]{0,64}+[mK]|\(B)"
    r"|\\\\*+(?:u001[bB]\[[0-9;]{0,64}+[mK]|u(?P<code>00[0-7][0-9a-fA-F])|(?P<letter>[nrt/\"])|(?P<other>))"
    r"|&(?P<quote>quot|#x27);"
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
KEY_LINE = re.compile(r"(?<![^\s:?-])[A-Za-z0-9+/=]++(?![\t:?])")


@dataclass(frozen=True)
class Secret:
    kind: str
    start: int
    end: int
    value: str = field(repr=False)
    """Without the colour codes and escapes that the text has between `start` and `end`."""

    @property
    def digest(self) -> str:
        """Equal wherever the credential appears. Never show it: it would confirm a guess."""
        value = "".join(KEY_LINE.findall(self.value)) if self.kind == PRIVATE_KEY else self.value
        return hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()


def find_secrets(text: str) -> list[Secret]:
    """In order, and without overlaps. Also finds those that colour codes or JSON escapes interrupt."""
    if len(text) < MIN_TEXT_LENGTH or (len(text) <= MAX_REMEMBERED_LENGTH and _has_none(text)):
        return []
    return _search(text)


@lru_cache(maxsize=512)
def _has_none(text: str) -> bool:
    """Most of an event's texts are the names and types that every event has."""
    return not _search(text)


def _search(text: str) -> list[Secret]:
    plain = ESCAPE.sub(unescaped, text) if "\\" in text or "\x1b" in text or "&" in text else text
    spans: list[tuple[str, int, int]] = []
    for kind, start, end in sorted(matches(plain), key=lambda found: found[1]):
        if spans and start < spans[-1][2]:
            kind, start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((kind, start, end))
    if not spans:
        return []
    source = source_spans(text)
    return [Secret(kind, source(start)[0], source(end - 1)[1], plain[start:end]) for kind, start, end in spans]


def unescaped(escape: re.Match[str]) -> str:
    match escape.lastgroup:
        case "code":
            return chr(int(escape["code"], 16))
        case "letter":
            return _LETTERS.get(escape["letter"], escape["letter"])
        case "quote":
            return '"'
        case "other":
            return "\\"
    return ""


def source_spans(text: str) -> Callable[[int], tuple[int, int]]:
    """Gives where a character of the unescaped text is in `text`."""
    ends, escapes, removed = [0], [(0, 0)], 0
    for escape in ESCAPE.finditer(text):
        removed += len(escape[0]) - bool(escape.lastgroup)
        ends.append(escape.end() - removed)
        escapes.append(escape.span())

    def source(index: int) -> tuple[int, int]:
        before = bisect_right(ends, index) - 1
        start = escapes[before][1] + index - ends[before]
        following = escapes[before + 1] if before + 1 < len(escapes) else (-1, -1)
        return following if following[0] == start else (start, start + 1)

    return source
