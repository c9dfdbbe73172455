"""Puts text into Markdown so that it stays text."""

import html
import re
from datetime import datetime

from dashboard.trace.fields import storable
from dashboard.trace.text.newlines import crlf_to_lf

_CONTROLS = re.compile("[\x01-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`*\[\]{}#|~$]|(?<![^\W_])_|_(?![^\W_])")


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * (1 + max(map(len, re.findall("``+", text)), default=2))
    lines = _visible(crlf_to_lf(text)).rstrip("\n")
    return f"\n{fence}{language}\n{lines}\n{fence}\n"


def inline(text: str) -> str:
    """Escapes markup as entities, since not every renderer honours a backslash. The result must not begin a line."""
    escaped = html.escape(_visible(" ".join(text.split())), quote=False)
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", escaped)


def _visible(text: str) -> str:
    """Writes control characters as escapes, so that a terminal does not act on them."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", storable(text))


def utc_time(when: datetime | None) -> str:
    return f"{when:%Y-%m-%d %H:%M:%S} UTC" if when else "queued"
