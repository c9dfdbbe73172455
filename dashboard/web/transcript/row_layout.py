"""What every row has around its content. It is not a template, which would cost more than all the rest of a row."""

from dataclasses import dataclass
from functools import lru_cache
from html import escape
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
    kind: str
    """Its CSS classes."""
    content: SafeString
    speaker: Speaker | None = None
    """Set if that is not the thread whose event it is."""
    is_routine: bool = False


def row_id(event: Event) -> str:
    return f"row-{event.pk}"


def draw_row(event: Event, row: Row, speaker: Speaker) -> SafeString:
    at, author = event.at, _AUTHORS.get(event.type)
    time = time_as(at, "clock") if at else '<span class="waiting">Queued</span>'
    raw = reverse("event", args=[event.session_id, event.event_id])
    return mark_safe(
        f'<li class="row {row.kind}{" routine" if row.is_routine else ""}" id="{row_id(event)}" '
        f'data-order="{Place.of(event)}" data-event-id="{escape(event.event_id)}" '
        f'data-thread-id="{escape(event.thread_id)}" data-steady>'
        f'<a class="row-time" href="?event={quote(event.event_id, safe="")}" title="Link to this event">{time}</a>'
        f'<div class="row-speaker">{_draw_author(author) if author else draw_speaker(speaker)}</div>'
        f'<div class="row-content">{row.content}</div>'
        f'<a class="row-raw" href="{escape(raw)}" title="Raw JSON">JSON</a></li>'
    )


@lru_cache(maxsize=4096)
def draw_speaker(speaker: Speaker) -> SafeString:
    return render_to_string("common/speaker.html", {"speaker": speaker})


def _draw_author(name: str) -> str:
    return (
        f'<span class="speaker"><span class="avatar" data-initial="{name[0]}" aria-hidden="true"></span> {name}</span>'
    )
