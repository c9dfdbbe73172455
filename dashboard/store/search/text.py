"""An event's text as a reader sees it. The index, snippets and Find get text only from `readable_text`."""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from dashboard.trace import dialect
from dashboard.trace.events import CATEGORIES, Category
from dashboard.trace.fields import Json, encode, mapping
from dashboard.trace.readable import message_text, result_text
from dashboard.trace.secrets import mask

MAX_INDEXED_CHARACTERS = 100_000
"""Of a longer text, half of this is taken from each end: a command's outcome is usually at the end of its output."""

_SEARCHED_FIELDS = ("type", "content", "description", "name", "input", "error")
_HIDDEN_FIELDS = re.compile("id|.*_ids?|(media_)?type|processed_at|evaluated_permission|retry_status|citations")
_MARK_THAT_CHANGES_WORDS = re.compile(r"[]*`~](?:(?<=])\(|(?<=[^\W_].)[*`~_]*+[^\W_])")
"""A link, or a mark inside a word."""
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])(?>[A-Za-z0-9+/]{60,}+\r?\n){2,}+[A-Za-z0-9+/]*+|[A-Za-z0-9+/]{256,}+")
_BASE64_AS_X = bytes(
    ord("x" if chr(code) in string.ascii_letters + string.digits + "+/" else " ") for code in range(256)
)


def readable_text(data: Json, *, words_only: bool = False) -> str:
    """Without credentials, ids, type names, image data, colour codes, JSON's escapes or Markdown's marks.

    With `words_only`, a message's punctuation may differ from what is shown.
    """
    prose = partial(_prose, words_only=words_only)
    readers: dict[Category | None, Callable[[str], str]]
    readers = {Category.MESSAGE: prose, Category.DELEGATION: prose, Category.RESULT: result_text}
    read = readers.get(CATEGORIES.get(dialect.event_type(data)), str)
    parts: list[str] = []
    for name, value in mask(data).items():
        if name in ("content", "description"):
            for block in value if isinstance(value, list) else [{"text": value}]:
                text = mapping(block).get("text")
                parts += [read(text)] if isinstance(text, str) else _strings(block, is_input=False)
        elif not _HIDDEN_FIELDS.fullmatch(name):
            parts += _strings(value, is_input=name == "input")
    return mask("\n".join(parts))  # Again, since dropping marks can join the parts of one.


def searchable_text(data: Json, *, words_only: bool = False) -> str:
    """A message's or a result's content, a call's tool and input, or an error's message, within the index's limits."""
    text = readable_text({name: data[name] for name in _SEARCHED_FIELDS if name in data}, words_only=words_only)
    if len(text) > MAX_INDEXED_CHARACTERS:
        text = f"{text[: MAX_INDEXED_CHARACTERS // 2]} … {text[-MAX_INDEXED_CHARACTERS // 2 :]}"
    # Looking for a long run first costs a twentieth of what the pattern does.
    if b"x" * 60 in text.encode("ascii", "replace").translate(_BASE64_AS_X):
        return _BASE64.sub(" … ", text)
    return text


def _prose(text: str, *, words_only: bool) -> str:
    # Parsing every message would double the cost of indexing.
    if words_only and not _MARK_THAT_CHANGES_WORDS.search(text):
        return text.replace("*", "").replace("`", "").replace("~", "")
    return message_text(text, with_addresses=True)


def _strings(value: Any, *, is_input: bool) -> Iterator[str]:
    """All of a tool's input is shown, whatever its fields are called."""
    left = [value]
    while left:
        item = left.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, list):
            left += reversed(item)
        elif isinstance(item, dict) and is_input:
            left += reversed(item.values())
        elif isinstance(item, dict) and item.get("type") != "base64":
            left += [inner for name, inner in reversed(item.items()) if not _HIDDEN_FIELDS.fullmatch(name)]
        elif is_input or type(item) in (int, float):
            yield encode(item)
