"""What every row has around its content: its time, its speaker and the link to its JSON."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from dashboard.store.models import Event
from dashboard.store.sessions.transcript import Place
from dashboard.web.common.participants import Speaker
from dashboard.web.templatetags.threadboard import time_as

_AUTHORS = {"user.message": "User", "user.interrupt": "User", "user.define_outcome": "User", "system.message": "System"}


@dataclass(frozen=True)
class Row:
    classes: str
    content: SafeString
    speaker: Speaker | None = None
    """Set if the speaker is not the event's own thread."""


def row_id(event: Event) -> SafeString:
    return mark_safe(f"row-{event.pk}")


def draw_row(event: Event, row: Row, speaker: Speaker) -> SafeString:
    author = _AUTHORS.get(event.type)
    context = {
        "id": row_id(event),
        "classes": row.classes,
        "order": str(Place.of(event)),
        "event_id": event.event_id,
        "quoted_id": quote(event.event_id, safe=""),
        "thread_id": event.thread_id,
        "time": (at := event.at) and time_as(at, "clock"),
        "speaker": _draw_author(author) if author else draw_speaker(speaker),
        "content": row.content,
        "raw_url": reverse("event", args=[event.session_id, event.event_id]),
    }
    return render_to_string("transcript/rows/row.html", context)


@lru_cache(maxsize=4096)
def draw_speaker(speaker: Speaker) -> SafeString:
    return render_to_string("common/speaker.html", {"speaker": speaker})


@lru_cache
def _draw_author(name: str) -> SafeString:
    return render_to_string("transcript/rows/author.html", {"name": name})
