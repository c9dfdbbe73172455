"""Keeps Threadboard's own API key out of everything that it stores or shows."""

PLACEHOLDER = "[key]"
MIN_KEY_LENGTH = 20
"""A shorter key is a stand-in such as `test`, and replacing it would damage ordinary text."""


def redact(text: str, key: str) -> str:
    return text.replace(key, PLACEHOLDER) if len(key) >= MIN_KEY_LENGTH else text
