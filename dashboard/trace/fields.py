"""Reads fields of upstream JSON, any of which may be absent, null or of a type that we do not expect."""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from dashboard.trace.secrets import mask

Json = dict[str, Any]

MAX_HEADLINE_LENGTH = 80

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MAX_LABEL_LENGTH = 500
_MAIN_KEYS = ("command", "pattern", "query", "url", "file_path", "path", "title")
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def encode(value: Any) -> str:
    """ASCII-escaped JSON: the one form in which every database keeps NUL and lone surrogates."""
    return _ENCODER.encode(value)


def encode_quickly(value: Any) -> str:
    """As `encode`, but a float's exponent may be spelled otherwise. So it is not for hashes."""
    try:
        text = msgspec.json.encode(value).decode("ascii")
    except UnicodeError:
        return encode(value)
    return encode(value) if "\x7f" in text or "null" in text else text  # msgspec leaves DEL, and writes NaN as null.


def storable(text: str) -> str:
    """The text, with the characters that a database or UTF-8 refuses written as escapes."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def label(value: Any) -> str:
    """An id, name or other short string, fit for an indexed column. Anything else is empty."""
    return storable(value[:_MAX_LABEL_LENGTH]) if isinstance(value, str) else ""


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text_of(content: Any) -> str:
    """The text blocks of a message or a result, joined."""
    if isinstance(content, str):
        return content
    texts = (mapping(block).get("text") for block in sequence(content))
    return "\n\n".join(text for text in texts if isinstance(text, str))


def headline(content: Any) -> str:
    """The start of a message, on one line, with credentials masked."""
    text = storable(" ".join(text_of(mask(content)).lstrip()[:1000].split()))
    return text if len(text) <= MAX_HEADLINE_LENGTH else text[: MAX_HEADLINE_LENGTH - 1].rstrip() + "…"


def main_text(tool_input: Any) -> str:
    """The command, path or query, or else the first text in a tool's input."""
    return next(iter(main_member(tool_input).values()), "")


def main_member(tool_input: Any) -> dict[str, str]:
    """`main_text` under its name, which can be what shows it to be a credential."""
    named = mapping(tool_input)
    return next(({key: named[key]} for key in (*_MAIN_KEYS, *named) if isinstance(named.get(key), str)), {})


def said(event: Json) -> Any:
    """The content of a message or a result, or the description of an outcome."""
    return event.get("content", event.get("description"))


def cents(money: Any) -> int | None:
    """`{"amount": "187", "currency": "USD"}` is 187 cents."""
    amount = str(mapping(money).get("amount"))
    return int(amount) if re.fullmatch("[0-9]{1,15}", amount) else None


def dollars(cents: int) -> str:
    return f"${cents // 100:,}.{cents % 100:02d}"


def moment(value: Any) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    if not 1971 <= parsed.year < 9000:
        return None
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def to_stamp(when: datetime) -> int:
    """Microseconds since the epoch. Neighbouring events are often 1 µs apart, and their strings do not sort."""
    return (when - _EPOCH) // _MICROSECOND


def from_stamp(stamp: int) -> datetime:
    return _EPOCH + stamp * _MICROSECOND
