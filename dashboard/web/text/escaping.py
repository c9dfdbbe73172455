"""Shows text so that none of it can hide, reorder its neighbours or become markup."""

import html
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import regex
from django.utils.safestring import SafeString, mark_safe

from dashboard.trace.decoding import is_deeper_than

MAX_INDENTED_DEPTH = 20
MAX_PATH_DEPTH = 10
MAX_PATH_LENGTH = 200
MAX_UNFOLDED_FIELDS = 1_000

# Controls, formats, surrogates, unassigned code points, unusual spaces, and the blank Braille cell.
_UNSEEN = r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]"
# Browsers reverse neighbouring right-to-left words, so each gets an element that code.css can isolate.
_RTL_LETTER = rf"[[\p{{Bidi_Class=R}}\p{{Bidi_Class=AL}}\p{{Bidi_Class=AN}}]--{_UNSEEN}]"
_RTL_WORD = rf"(?P<rtl>{_RTL_LETTER}[{_RTL_LETTER}[\p{{Mn}}--{_UNSEEN}]]*)"
_BLANK_LINES = regex.compile(r"\n(?:[ \t]*+\n){3,}")
_MIN_MARKED_SPACES = 48
_UNSEEN_IN_NAME = regex.compile(rf"(?V1)(?P<unseen>[{_UNSEEN}--[ ]]+)")
_IN_NAME = regex.compile(rf"{_UNSEEN_IN_NAME.pattern}|{_RTL_WORD}")
_IN_TEXT = regex.compile(
    rf"(?V1)(?P<unseen>[{_UNSEEN}--[ \t\n]]+)|(?P<lines>{_BLANK_LINES.pattern})"
    rf"|(?P<spaces>[ \t]{{{_MIN_MARKED_SPACES},}}|\t{{12,}})|{_RTL_WORD}"
)
# Emoji and several scripts are spelt with one selector or joiner after a letter, and typography has its own spaces.
_SPELLING = rf"(?<=\p{{Emoji}})[\ufe0e\ufe0f]\u200d?|(?<=[^\x00-\x7f{_UNSEEN}])[\u200c\u200d]"
_IN_PROSE = regex.compile(rf"(?V1)(?:{_SPELLING})(*SKIP)(*FAIL)|(?P<unseen>[{_UNSEEN}--[\p{{Zs}}\t\n]]+)")
# A key with one of these is quoted, so that it cannot pass for a path.
_PATH_SIGN = regex.compile(r'[.\[\]"]')


def reveal(text: str) -> SafeString:
    """HTML in which each character that has no shape of its own, and each long blank run, is a visible mark."""
    escaped = html.escape(text)
    return mark_safe(escaped if _is_plain(text) else _IN_TEXT.sub(_mark, escaped))


def _is_plain(text: str) -> bool:
    """If so, `_IN_TEXT` finds nothing, and would take ten times as long to say so."""
    is_visible = text.isascii() and text.replace("\n", "").isprintable()
    return is_visible and " " * _MIN_MARKED_SPACES not in text and not _BLANK_LINES.search(text)


def reveal_coloured(text: str, runs: Iterable[tuple[int, str]]) -> SafeString:
    """As `reveal`, with a CSS class for each run, given by where it ends. No element spans two lines.

    The marks are found in the whole text, so that a run's border cannot split one into parts too short to be marked.
    """
    pieces, done = [], 0
    marks = _IN_TEXT.finditer(text)
    mark = next(marks, None)
    for end, colour in runs:
        while mark and mark.start() < end:
            shown = f'<span class="{colour}">{_mark(mark)}</span>' if colour and mark["rtl"] else _mark(mark)
            pieces += [_coloured(text[done : mark.start()], colour), shown]
            done, mark = mark.end(), next(marks, None)
        pieces.append(_coloured(text[done:end], colour))
        done = max(done, end)
    return mark_safe("".join(pieces) + reveal(text[done:]))


def _coloured(text: str, colour: str) -> str:
    if not colour:
        return html.escape(text)
    return "\n".join(line and f'<span class="{colour}">{line}</span>' for line in html.escape(text).split("\n"))


def lines_as_revealed(text: str) -> list[str]:
    """The text of each line that `reveal` shows: a run of blank lines that becomes one mark is one item."""
    parts = regex.split(f"({_BLANK_LINES.pattern})", text)
    return [line for index, part in enumerate(parts) for line in ([part[1:-1]] if index % 2 else part.split("\n"))]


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
    return _UNSEEN_IN_NAME.sub(lambda found: f"[{_code_points(found[0])}]", name)


def _mark(found: regex.Match[str]) -> str:
    run = found[0]
    if found.lastgroup == "rtl":
        return f'<span class="rtl">{run}</span>'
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
    """Indented, unless the indentation would crowd out the values."""
    return json.dumps(value, indent=None if is_deeper_than(MAX_INDENTED_DEPTH, value) else 2, ensure_ascii=False)


@dataclass(frozen=True)
class Field:
    """One key of a JSON object, or a path such as `files[0].content`. A value that is no object has no name."""

    name: str | None
    text: str
    is_json: bool
    markup: SafeString | None = None
    """The text in a richer form, such as highlighted."""
    is_wide: bool = False
    """The value is shown below its name, not beside it."""

    @property
    def html(self) -> SafeString:
        return self.markup or reveal(self.text)

    @property
    def lines(self) -> int:
        return self.text.count("\n") + 1


def fields_of(value: Any) -> list[Field]:
    """One-line values come first, so that a path stands above the file's content."""
    items = value.items() if isinstance(value, dict) else [(None, value)]
    groups, room = [], MAX_UNFOLDED_FIELDS
    for key, item in items:
        name = json.dumps(key, ensure_ascii=False) if key and _PATH_SIGN.search(key) else key
        fields = list(islice(_unfolded(name, item), room + 2))
        groups.append(fields if len(fields) <= room + 1 else [Field(name, as_json(item), is_json=True)])
        room -= min(room, len(fields) - 1)
    groups.sort(key=lambda fields: any(field.lines > 1 for field in fields))
    return [field for fields in groups for field in fields]


def _unfolded(path: str | None, value: Any, depth: int = 0) -> Iterator[Field]:
    """A value whose JSON would need escapes becomes a field for each of its members."""
    if isinstance(value, str):
        yield Field(path, value, is_json=False)
    elif path and len(path) <= MAX_PATH_LENGTH and depth < MAX_PATH_DEPTH and _needs_escapes(value):
        for key, member in _members(value):
            is_plain = isinstance(key, str) and key and not _PATH_SIGN.search(key)
            step = f".{key}" if is_plain else f"[{json.dumps(key, ensure_ascii=False)}]"
            yield from _unfolded(path + step, member, depth + 1)
    else:
        yield Field(path, as_json(value), is_json=True)


def _members(value: dict[str, Any] | list[Any]) -> Iterable[tuple[str | int, Any]]:
    if isinstance(value, list):
        return enumerate(value)
    return sorted(value.items(), key=lambda member: isinstance(member[1], str) and "\n" in member[1])


def _needs_escapes(value: Any) -> bool:
    return "\\" in json.dumps(value, ensure_ascii=False)
