"""Replaces the credentials in a text, or anywhere in a JSON value."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any, TypeVar

from dashboard.trace.secrets.finding import Secret, find_secrets

Replacement = Callable[[Secret], str | None]
"""Gives the text that takes a credential's place, or None to leave it."""

MAX_NAMED_LENGTH = 1_000
"""A longer string under a name such as `password` is searched as any other text."""

_Value = TypeVar("_Value")


def mask_of(secret: Secret) -> str:
    return f"⟦{secret.kind}⟧"


def mask(value: _Value) -> _Value:
    return replace_secrets(value, mask_of)


def secrets_in(value: Any) -> list[Secret]:
    found: list[Secret] = []
    replace_secrets(value, found.append)
    return found


def replace_secrets(value: _Value, replacement: Replacement) -> _Value:
    """Returns a copy. It does not recurse, since a value may be nested as deep as the decoder allows."""
    root: list[Any] = [value]
    pending: list[tuple[Any, Any]] = [(root, 0)]
    while pending:
        parent, key = pending.pop()
        item = parent[key]
        if isinstance(item, str):
            parent[key] = _in_member(key, item, replacement)
        elif isinstance(item, dict):
            parent[key] = copy = {_in_text(name, replacement): each for name, each in item.items()}
            pending += ((copy, name) for name in reversed(copy))
        elif isinstance(item, list):
            parent[key] = items = _across_blocks(item, replacement)
            pending += ((items, index) for index in reversed(range(len(items))))
    return root[0]


def _in_member(name: Any, text: str, replacement: Replacement) -> str:
    """A member's name can be what shows its value to be a credential."""
    if isinstance(name, str) and 0 < len(text) <= MAX_NAMED_LENGTH and len(text.split(None, 2)) < 3:
        return _in_text(text, replacement, f'{name[-40:]}: "', '"')
    return _in_text(text, replacement)


def _in_text(text: str, replacement: Replacement, lead: str = "", tail: str = "") -> str:
    if not (found := find_secrets(lead + text + tail)):
        return text
    return _replaced(text, len(lead), [(secret, replacement(secret)) for secret in found if secret.start >= len(lead)])


def _across_blocks(items: list[Any], replacement: Replacement) -> list[Any]:
    """Replaces only the credentials that no single text block shows as such."""
    copy = list(items)
    blocks = [index for index, item in enumerate(items) if isinstance(item, dict) and isinstance(item.get("text"), str)]
    texts = [items[index]["text"] for index in blocks]
    if len(texts) < 2 or not (joined := find_secrets("".join(texts))):
        return copy
    starts = list(accumulate(map(len, texts), initial=0))
    alone = {
        start + each.start: start + each.end
        for start, text in zip(starts, texts, strict=False)
        for each in find_secrets(text)
    }
    split = [(secret, replacement(secret)) for secret in joined if alone.get(secret.start) != secret.end]
    first = 0
    for index, start, text in zip(blocks, starts, texts, strict=False):
        while first < len(split) and split[first][0].end <= start:
            first += 1
        last = first
        while last < len(split) and split[last][0].start < start + len(text):
            last += 1
        copy[index] = items[index] | {"text": _replaced(text, start, split[first:last])}
    return copy


def _replaced(text: str, offset: int, replacements: list[tuple[Secret, str | None]]) -> str:
    """`text` is the part from `offset` on of what was searched."""
    pieces, done = [], 0
    for secret, new in replacements:
        if new is not None:
            start = secret.start - offset
            pieces += [text[done:start], new] if start >= 0 else []
            done = secret.end - offset
    return "".join(pieces) + text[done:]
