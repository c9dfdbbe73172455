"""Two texts as one list of kept, removed and added lines. No line is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from dashboard.trace.text.diffs import MAX_LINES, compare
from dashboard.web.text.escaping import lines_as_revealed, reveal_coloured
from dashboard.web.text.highlight import colour_runs

MAX_CHARACTERS = 500_000

_TAGS = {" ": "span", "-": "del", "+": "ins"}
_BLANKS = re.compile(r"[ \t]+")
_TAB_OR_SPACES = re.compile(r"(?P<tab>\t)|(?P<spaces> +)")


@dataclass
class _Line:
    text: str
    start: int
    """Its offset in the whole text."""
    changed_blanks: list[tuple[int, int]] = field(default_factory=list)
    html: SafeString = field(default_factory=SafeString)

    @property
    def without_blanks(self) -> str:
        return _BLANKS.sub("", self.text)


def render_diff(old: str, new: str, language: str) -> SafeString | None:
    """None if the texts are too large to compare."""
    if old.count("\n") + new.count("\n") > MAX_LINES or len(old) + len(new) > MAX_CHARACTERS:
        return None
    before, after = _lines(old), _lines(new)
    signs = compare([line.text for line in before], [line.text for line in after])
    rows = [(_TAGS[sign], (after if sign == "+" else before)[index]) for sign, index in signs]
    for is_kept, group in groupby(rows, key=lambda row: row[0] == "span"):
        if not is_kept:
            hunk = list(group)
            _find_changed_blanks(*([line for tag, line in hunk if tag == side] for side in ("del", "ins")))
    _render_lines(old, before, language)
    _render_lines(new, after, language)
    lines = format_html_join("", '<{0} class="line">{1}</{0}>', ((tag, line.html) for tag, line in rows))
    return format_html('<div class="diff">{}</div>', lines)


def _lines(text: str) -> list[_Line]:
    lines, start = [], 0
    for line in lines_as_revealed(text) if text else []:
        lines.append(_Line(line, start))
        start += len(line) + 1
    return lines


def _find_changed_blanks(removed: list[_Line], added: list[_Line]) -> None:
    """Compares each line with one that differs only in blanks, or else with the one in its place on the other side."""
    for lines, others in ((removed, added), (added, removed)):
        alike: dict[str, list[_Line]] = {}
        for other in reversed(others):
            alike.setdefault(other.without_blanks, []).append(other)
        for place, line in enumerate(lines):
            candidates = alike.get(line.without_blanks) or others[place : place + 1]
            line.changed_blanks = list(_changed_blanks(line, candidates.pop() if candidates else None))


def _changed_blanks(line: _Line, other: _Line | None) -> Iterator[tuple[int, int]]:
    """Blanks at the line's end, and those that differ within the start or the end that the two lines share."""
    own, theirs = line.without_blanks, other.without_blanks if other else ""
    shared_start, shared_end = _shared_start(own, theirs), _shared_start(own[::-1], theirs[::-1])
    their_blanks = {place: run[0] for place, run in _blanks(other.text)} if other else {}
    for place, run in _blanks(line.text):
        from_end = len(own) - place
        if from_end == 0:
            is_changed = True
        elif other and place < max(shared_start, 1):
            is_changed = run[0] != their_blanks.get(place)
        else:
            is_changed = from_end < shared_end and run[0] != their_blanks.get(len(theirs) - from_end)
        if is_changed:
            yield run.span()


def _shared_start(first: str, second: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _blanks(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Each run of blanks, with the number of other characters before it."""
    skipped = 0
    for run in _BLANKS.finditer(text):
        yield run.start() - skipped, run
        skipped += len(run[0])


def _render_lines(text: str, lines: list[_Line], language: str) -> None:
    marks = [
        (blank.start(), blank.end(), f"changed-{blank.lastgroup}")
        for line in lines
        for start, end in line.changed_blanks
        for blank in _TAB_OR_SPACES.finditer(text, line.start + start, line.start + end)
    ]
    rendered = reveal_coloured(text, _overlay(colour_runs(text, language), marks))
    for line, html in zip(lines, rendered.split("\n") if text else [], strict=True):
        line.html = mark_safe(html)


def _overlay(runs: list[tuple[int, str]], marks: list[tuple[int, int, str]]) -> Iterator[tuple[int, str]]:
    """The colour runs, with each mark's class in place of the colour from its start to its end."""
    index = 0
    for start, end, name in marks:
        while index < len(runs) and runs[index][0] < start:
            yield runs[index]
            index += 1
        yield start, runs[index][1] if index < len(runs) else ""
        yield end, name
    yield from runs[index:]
