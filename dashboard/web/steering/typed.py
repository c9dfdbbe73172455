"""Reads what people type into the forms that start and steer a session."""

import re

from dashboard.actions.errors import Invalid

# A comma must group thousands: "1,50" is $1.50 to half of the world, and must not become $150.
_DOLLARS = re.compile(r"\$? ?(?=\.?\d)(\d{0,12}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.(\d{0,2}))?", re.ASCII)


def cents_of(dollars: str) -> int:
    found = _DOLLARS.fullmatch(dollars.strip())
    if not found:
        raise Invalid("Write the budget in dollars and whole cents, such as 5 or 12.50.")
    return int(found[1].replace(",", "") + (found[2] or "").ljust(2, "0"))


def lines_of(text: str) -> str:
    """A browser sends each line break of a text box as CRLF."""
    return text.replace("\r\n", "\n")
