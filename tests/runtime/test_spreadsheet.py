import csv
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from dashboard.runtime.spreadsheet import as_csv


def cell(value, zone=UTC):
    [_, [read]] = csv.reader("".join(as_csv(["value"], [[value]], zone)).splitlines())
    return read


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (None, ""),
        (-3, "-3"),
        ("-3", "'-3"),
        (Decimal("1.50"), "1.50"),
        (True, "true"),
        (date(2026, 2, 12), "2026-02-12"),
        (datetime(2026, 2, 13, 2, 30, 0, 5, UTC), "2026-02-12 21:30:00"),
        ("a\r\nb\t\x7f\u202e\ud800", r"a\r\nb\t\u007f\u202e\ud800"),
        ({"city": ["上海"]}, '{"city":["上海"]}'),
    ],
)
def test_a_value_is_written_as_a_spreadsheet_reads_it(value, written):
    assert cell(value, ZoneInfo("America/New_York")) == written


@pytest.mark.parametrize("character", "a\n😀")
def test_a_long_text_fits_one_cell_and_says_that_it_was_cut(character):
    written = cell("x" + character * 40_000)
    assert len(written.encode("utf-16-le")) // 2 <= 32_767
    assert written.endswith("too long for a cell]")
