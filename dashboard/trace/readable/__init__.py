"""The text that a reader sees of a result or a message. Pages, search and exports all get it from here."""

from collections.abc import Iterator

from dashboard.trace.readable.json_text import is_json, json_runs
from dashboard.trace.readable.markdown import message_text
from dashboard.trace.readable.terminal import Run, joined, terminal_runs, terminal_text

__all__ = ["message_text", "result_runs", "result_text", "terminal_text"]


def result_text(text: str) -> str:
    """One text block of a result: JSON is formatted, colour codes are gone and carriage returns are applied."""
    return joined(json_runs(text)) if is_json(text) else terminal_text(text)


def result_runs(text: str) -> Iterator[Run]:
    """`result_text` in pieces, each with its style. They are made on demand, so reading only the start is cheap."""
    return json_runs(text) if is_json(text) else terminal_runs(text)
