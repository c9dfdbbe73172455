"""Shows text so that none of it can hide, reorder its neighbours or become markup."""

import html
import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import regex
from django.utils.safestring import SafeString, mark_safe

from dashboard.trace.fields import encode

# Controls, formats, surrogates, unassigned code points, unusual spaces, and the blank Braille cell.
_UNSEEN = r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]"
_IN_NAME = regex.compile(rf"(?V1)(?P<unseen>[{_UNSEEN}--[ ]]+)")
_IN_TEXT = regex.compile(
    rf"(?V1)(?P<unseen>[{_UNSEEN}--[ \t\n]]+)|(?P<lines>\n(?:[ \t]*+\n){{3,}})|(?P<spaces>[ \t]{{48,}}|\t{{12,}})"
)
# Emoji and several scripts are spelt with one selector or joiner after a letter, and typography has its own spaces.
_SPELLING = rf"(?<=\p{{Emoji}})[\ufe0e\ufe0f]\u200d?|(?<=[^\x00-\x7f{_UNSEEN}])[\u200c\u200d]"
_IN_PROSE = regex.compile(rf"(?V1)(?:{_SPELLING})(*SKIP)(*FAIL)|(?P<unseen>[{_UNSEEN}--[\p{{Zs}}\t\n]]+)")


def reveal(text: str) -> SafeString:
    """HTML in which each character that has no shape of its own, and each long blank run, is a visible mark."""
    return mark_safe(_IN_TEXT.sub(_mark, html.escape(text)))


def reveal_coloured(text: str, runs: Iterable[tuple[int, str]]) -> SafeString:
    """As `reveal`, with a CSS class for each run, given by where it ends. No element spans two lines.

    The marks are found in the whole text, so that a run's border cannot split one into parts too short to be marked.
    """
    pieces, done = [], 0
    marks = _IN_TEXT.finditer(text)
    mark = next(marks, None)
    for end, colour in runs:
        while mark and mark.start() < end:
            pieces += [_coloured(text[done : mark.start()], colour), _mark(mark)]
            done, mark = mark.end(), next(marks, None)
        pieces.append(_coloured(text[done:end], colour))
        done = max(done, end)
    return mark_safe("".join(pieces) + reveal(text[done:]))


def _coloured(text: str, colour: str) -> str:
    if not colour:
        return html.escape(text)
    return "\n".join(line and f'<span class="{colour}">{line}</span>' for line in html.escape(text).split("\n"))


def reveal_name(name: str) -> SafeString:
    """As `reveal`, for one line: tabs and line breaks are marked too."""
    return _marked(_IN_NAME, name)


def reveal_prose(text: str) -> SafeString:
    """As `reveal`, but leaves the spaces and joiners that ordinary writing has."""
    return _marked(_IN_PROSE, text)


def _marked(unseen: regex.Pattern[str], text: str) -> SafeString:
    escaped = html.escape(text)
    return mark_safe(escaped if text.isascii() and text.isprintable() else unseen.sub(_mark, escaped))


def spell_out(name: str) -> str:
    """As `reveal_name`, in plain text, for attributes and the tab's title."""
    return _IN_NAME.sub(lambda found: f"[{_code_points(found[0])}]", name)


def _mark(found: regex.Match[str]) -> str:
    run = found[0]
    if found.lastgroup == "lines":
        blank_lines = run.count("\n") - 1
        return f'\n<mark class="unseen">{blank_lines:,} blank lines</mark>\n'
    if found.lastgroup == "spaces":
        return f'<mark class="unseen">{len(run):,} blanks</mark>'
    return f'<mark class="unseen">{_code_points(run)}</mark>'


def _code_points(run: str) -> str:
    counted = ((character, len(list(repeats))) for character, repeats in groupby(run))
    return " ".join(f"U+{ord(character):04X}" + (f"×{count}" if count > 1 else "") for character, count in counted)


def as_json(value: Any) -> str:
    try:
        return json.dumps(value, indent=2, ensure_ascii=False)
    except RecursionError:
        return encode(value)


@dataclass(frozen=True)
class Field:
    """One key of a JSON object. A value that is not an object makes one field with no name."""

    name: str | None
    text: str
    is_json: bool
    markup: SafeString | None = None
    """The text in a richer form, such as highlighted."""
    is_wide: bool = False
    """It stands below its name and not beside it."""

    @property
    def html(self) -> SafeString:
        return self.markup or reveal(self.text)

    @property
    def lines(self) -> int:
        return self.text.count("\n") + 1


def fields_of(value: Any) -> list[Field]:
    """One-line values come first, so that a path stands above the file's content."""
    items = value.items() if isinstance(value, dict) else [(None, value)]
    fields = [
        Field(name, item, is_json=False) if isinstance(item, str) else Field(name, as_json(item), is_json=True)
        for name, item in items
    ]
    return sorted(fields, key=lambda field: field.lines > 1)
