"""Notes for the session page's script: text that a model is writing, and what ends it. See transcript/previews.js."""

from collections.abc import Iterable

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.trace.previews import Preview
from dashboard.web.live import swaps
from dashboard.web.text.escaping import reveal_prose


def draw_pieces(pieces: Iterable[Preview]) -> SafeString:
    values = ((each["thread_id"], each["event_id"], each["index"], reveal_prose(each["text"])) for each in pieces)
    piece = '<span data-thread-id="{}" data-event-id="{}" data-index="{}">{}</span>'
    return swaps.upsert(format_html_join("", piece, values), into="notes")


def draw_stops(thread_ids: Iterable[str]) -> SafeString:
    """Says that these threads' models have stopped writing."""
    return swaps.upsert(format_html_join("", '<span data-stopped="{}"></span>', zip(thread_ids)), into="notes")


def draw_burst(count: int) -> SafeString:
    """Says that too many rows changed to send them, so the page must load those that it shows."""
    return swaps.upsert(format_html('<span data-burst="{}"></span>', count), into="notes")
