"""What every row has around its content: its time, its speaker and the link to its JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from html import escape
from urllib.parse import quote

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from dashboard.store.models import Event
from dashboard.store.sessions.transcript import EventKey
from dashboard.web.common.addresses import OpaqueId, path_of
from dashboard.web.common.participants import Speaker
from dashboard.web.templatetags.threadboard import time_as

_AUTHORS = {"user.message": "User", "user.interrupt": "User", "user.define_outcome": "User", "system.message": "System"}


@dataclass(frozen=True)
class Row:
    classes: str
    content: SafeString
    speaker: Speaker | None = None
    """Set if the speaker is not the event's own thread."""
    repeat: str = ""
    """Equal for rows that may be folded into one."""


def row_id(event: Event) -> str:
    return f"row-{event.pk}"


def draw_row(event: Event, row: Row, speaker: Speaker) -> SafeString:
    author = _AUTHORS.get(event.type)
    context = {
        "id": row_id(event),
        "classes": row.classes,
        "order": str(EventKey.of(event)),
        "event_id": event.event_id,
        "quoted_id": quote(event.event_id, safe=""),
        "thread_id": event.thread_id,
        "repeat": row.repeat,
        "time": (at := event.at) and time_as(at, "clock"),
        "speaker": "" if author else draw_speaker(speaker),
        "author": author,
        "initial": author and author[0],
        "content": row.content,
        "raw_url": f"{_events_url(event.session_id)}{quote(OpaqueId().to_url(event.event_id))}/",
    }
    return render_flat("transcript/rows/row.html", context)


def render_flat(template: str, context: Mapping[str, object]) -> SafeString:
    """As `render_to_string`, for a template that only inserts values and tests whether they are empty.

    The template engine would double the cost of a row, so it runs once, to make a format string.
    """
    values = {
        name: each if isinstance(each, SafeString) else escape(str(each)) for name, each in context.items() if each
    }
    return mark_safe(_format_string(template, tuple(values)).format_map(values))


@cache
def _format_string(template: str, names: tuple[str, ...]) -> str:
    """The template with `{name}` for each value that is not empty. The template itself must output no braces."""
    return render_to_string(template, {name: f"{{{name}}}" for name in names})


def _events_url(session_id: str) -> str:
    """What the addresses of a session's events begin with. `reverse` is too slow to call for each row."""
    return path_of("event", session_id, "0").removesuffix("0/")


@lru_cache(maxsize=4096)
def draw_speaker(speaker: Speaker) -> SafeString:
    """Cached, since a few speakers recur in every row."""
    return render_to_string("common/speaker.html", {"speaker": speaker})
