"""Writes CSV that a spreadsheet opens with its letters, numbers and times right, and with no formula in it."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from itertools import islice
from typing import Any

import regex

from dashboard.trace.fields import encode

MAX_CELL_LENGTH = 32_000
"""In UTF-16 units. Excel spills what is past 32,767 into a new row, where it could begin a formula."""

_ROWS_PER_PIECE = 500
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads UTF-8 as the system's code page.
_INVISIBLE = regex.compile(r"[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]")
# Where the list separator is a semicolon, a spreadsheet starts a cell after each one, whatever our quotes say.
# The signs come in plain, full-width, small, raised and lowered forms.
_BEFORE_FORMULA = regex.compile(
    r'(?:^|(?<=;))(?=[\s"]*+[-=+@\uff0d\uff1d\uff0b\uff20\ufe63\ufe66\ufe62\ufe6b\u207a\u207c\u208a\u208c\ufb29\u2a75\u2a76])'
)


def as_csv(header: Sequence[str], rows: Iterable[Iterable[Any]], zone: tzinfo = UTC) -> Iterator[str]:
    """In pieces. The header is plain words. A cell is text, a number, a day, a time, None or a JSON value."""
    yield _BYTE_ORDER_MARK + ",".join(header) + "\r\n"
    rows = iter(rows)
    while piece := _lines(islice(rows, _ROWS_PER_PIECE), zone):
        yield piece


def _lines(rows: Iterable[Iterable[Any]], zone: tzinfo) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([_cell(value, zone) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: Any, zone: tzinfo) -> str:
    match value:
        case None:
            return ""
        case datetime():
            return f"{value.astimezone(zone):%Y-%m-%d %H:%M:%S}"  # With a `T` or an offset, it would stay text.
        case str():
            return _as_text(value)
        case int() | float() | Decimal() | date() if not isinstance(value, bool):
            return str(value)
        case _:
            return _as_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _as_text(text: str) -> str:
    """On one line, with an apostrophe wherever a spreadsheet could see a formula begin."""
    visible = _INVISIBLE.sub(lambda found: encode(found[0])[1:-1], text[: MAX_CELL_LENGTH + 1])
    escaped = _BEFORE_FORMULA.sub("'", visible)
    units = escaped.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL_LENGTH:
        return escaped
    return units[: 2 * MAX_CELL_LENGTH].decode("utf-16-le", "ignore") + "… [cut: too long for a cell]"
