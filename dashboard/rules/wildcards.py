"""Text with wildcards. They are private-use characters, so that `*` and `?` can stay ordinary text beside them."""

import fnmatch
import re
from functools import lru_cache

ANY_TEXT = "\U0010ff00"
ANY_CHARACTER = "\U0010ff01"
ANY_NAME = "\U0010ff02"
"""Any text without a slash, as the shell's `*` is."""
WILDCARDS = frozenset((ANY_TEXT, ANY_CHARACTER, ANY_NAME))

MAX_COMPARISONS = 20_000

_FROM_GLOB = {"*": ANY_TEXT, "?": ANY_CHARACTER, "[*]": "*", "[?]": "?"}
_TO_GLOB = {ord(character): sign for sign, character in _FROM_GLOB.items()} | {ord(ANY_NAME): "*"}
_TO_FNMATCH = _TO_GLOB | {ord("["): "[[]"}


def from_glob(glob: str) -> str:
    return re.sub(r"\[[*?]\]|[*?]", lambda sign: _FROM_GLOB[sign[0]], glob)


def to_glob(pattern: str) -> str:
    return pattern.translate(_TO_GLOB)


def has_wildcard(pattern: str) -> bool:
    return not WILDCARDS.isdisjoint(pattern)


def matches(pattern: str, text: str) -> bool:
    return _compiled(pattern).match(text) is not None


def overlap(first: str, second: str) -> bool:
    """Whether some text may match both patterns. It errs towards yes."""
    if not has_wildcard(first):
        return matches(second, first)
    if not has_wildcard(second):
        return matches(first, second)
    if len(first) * len(second) > MAX_COMPARISONS:
        return True
    pending, seen = [(0, 0)], set()
    while pending:
        if (place := pending.pop()) in seen:
            continue
        seen.add(place)
        i, j = place
        a, b = first[i : i + 1], second[j : j + 1]
        if not a and not b:
            return True
        if a in (ANY_TEXT, ANY_NAME) or (a and _takes(b, a)):
            pending.append((i + 1, j))
        if b in (ANY_TEXT, ANY_NAME) or (b and _takes(a, b)):
            pending.append((i, j + 1))
        if a and b and (a == b or ANY_CHARACTER in (a, b)):
            pending.append((i + 1, j + 1))
    return False


def _takes(wildcard: str, character: str) -> bool:
    return wildcard == ANY_TEXT or (wildcard == ANY_NAME and character != "/")


@lru_cache(maxsize=8192)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern.translate(_TO_FNMATCH)))
