"""Swaps for the text that models are writing. A preview is not a row, so it can never overwrite a stored event."""

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.trace.text.previews import Preview
from dashboard.web.common.participants import Speaker
from dashboard.web.live import swaps
from dashboard.web.text.escaping import reveal_prose
from dashboard.web.transcript.row_layout import draw_speaker, render_flat

_ID = "preview-of-{}"
_TEXT_ID = "preview-text-{}"


def draw(piece: Preview, speaker: Speaker) -> SafeString:
    """A thread's preview, with only the new text. `data-append` makes the page keep the message's earlier text."""
    context = {
        "id": _ID.format(piece["thread_id"]),
        "text_id": _TEXT_ID.format(piece["event_id"]),
        "speaker": draw_speaker(speaker),
        "text": reveal_prose(piece["text"]),
    }
    return swaps.upsert(render_flat("transcript/rows/preview.html", context), into="previews")


def remove_message(event_id: str) -> SafeString:
    return swaps.remove(_TEXT_ID.format(event_id))


def remove_thread(thread_id: str) -> SafeString:
    return swaps.remove(_ID.format(thread_id))


def remove_all() -> SafeString:
    return swaps.morph(render_to_string("transcript/previews.html"))
