"""Shows text so that none of it can hide, reorder its neighbours or become markup."""

import json
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import regex
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from dashboard.trace.fields import encode

# Controls, formats, surrogates, unassigned code points, unusual spaces, and the blank Braille cell.
_UNSEEN = r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]"
_IN_NAME = regex.compile(rf"(?V1)(?P<unseen>[{_UNSEEN}--[ ]]+)")
_IN_TEXT = regex.compile(
    rf"(?V1)(?P<unseen>[{_UNSEEN}--[ \t\n]]+)|(?P<lines>\n(?:[ \t]*+\n){{3,}})|(?P<spaces>[ \t]{{48,}}|\t{{12,}})"
)


def reveal(text: str) -> SafeString:
    """HTML in which each character that has no shape of its own, and each long blank run, is a visible mark."""
    return mark_safe(_IN_TEXT.sub(_mark, escape(text)))


def reveal_name(name: str) -> SafeString:
    """As `reveal`, for one line: tabs and line breaks are marked too."""
    return mark_safe(_IN_NAME.sub(_mark, escape(name)))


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
