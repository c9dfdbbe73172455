"""Two texts as one list of kept, removed and added lines. No line is left out."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from dashboard.web.display.highlight import highlight

MOST_LINES = 2_000
_MOST_MATCHED = 120  # Matching is cubic at worst.

_TAGS = {" ": "span", "-": "del", "+": "ins"}


def render_diff(old: str, new: str, language: str) -> SafeString | None:
    """None if the texts are better shown one after the other."""
    if old.count("\n") + new.count("\n") > MOST_LINES:
        return None
    before, after = (text.split("\n") if text else [] for text in (old, new))
    shown_before, shown_after = (highlight(text, language).split("\n") if text else [] for text in (old, new))
    if (len(shown_before), len(shown_after)) != (len(before), len(after)):
        return None  # A run of blank lines has become one mark.
    lines = (
        (_TAGS[sign], mark_safe((shown_after if sign == "+" else shown_before)[index]))
        for sign, index in _changes(before, after)
    )
    return format_html('<div class="diff">{}</div>', format_html_join("", '<{0} class="line">{1}</{0}>', lines))


def _changes(before: list[str], after: list[str]) -> Iterator[tuple[str, int]]:
    """Each line's sign, and its index: in `after` if it was added, else in `before`."""
    old_done = new_done = 0
    for old, new, size in _shared_blocks(before, after):
        yield from (("-", index) for index in range(old_done, old))
        yield from (("+", index) for index in range(new_done, new))
        yield from ((" ", index) for index in range(old, old + size))
        old_done, new_done = old + size, new + size


def _shared_blocks(before: list[str], after: list[str]) -> Iterator[tuple[int, int, int]]:
    head = _shared_start(before, after)
    tail = _shared_start(before[head:][::-1], after[head:][::-1])
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    yield 0, 0, head
    if max(len(old), len(new)) <= _MOST_MATCHED:
        for match in SequenceMatcher(None, old, new).get_matching_blocks():
            yield head + match.a, head + match.b, match.size
    yield len(before) - tail, len(after) - tail, tail


def _shared_start(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))
