from datetime import datetime
from functools import cache

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.utils.safestring import SafeString, mark_safe

from dashboard.actions.remote.writes import new_key
from dashboard.rules.judging import as_text
from dashboard.store.attention.queries import open_count
from dashboard.store.models import ToolRequest
from dashboard.trace.fields import dollars, mapping, to_stamp
from dashboard.trace.secrets import mask
from dashboard.trace.status import State
from dashboard.web.common.addresses import path_of
from dashboard.web.text import escaping

MAX_SUMMARY_LENGTH = 160

register = template.Library()
register.filter("reveal", escaping.reveal)
register.filter("name", escaping.reveal_name)
register.filter("spell_out", escaping.spell_out)
register.filter("stamp", to_stamp)
register.filter(dollars)
register.filter(mask)
# Cached forms of Django's own tags.
register.simple_tag(path_of, name="url")
register.simple_tag(cache(static), name="static")
register.simple_tag(new_key)
register.simple_tag(open_count, name="open_attention_count")

_TONES: dict[str, str] = {
    State.WAITING: "waiting",
    State.BLOCKED: "waiting",
    State.RUNNING: "busy",
    State.RETRYING: "busy",
    State.FINISHED: "good",
    State.OUT_OF_BUDGET: "bad",
    State.REFUSED: "bad",
    State.FAILED: "bad",
}
_UTC_FORMATS = {
    "clock": "%H:%M:%S",
    "ago": "%d %b, %H:%M UTC",
    "elapsed": "since %H:%M UTC",
    "date": "%d %b, %H:%M UTC",
}


@register.filter
def tone(state: str) -> str:
    return _TONES.get(state, "quiet")


@register.filter
def time_as(moment: datetime, style: str) -> SafeString:
    """In UTC, until the page's script writes it in local time."""
    exact = moment.isoformat()
    shown = moment.strftime(_UTC_FORMATS[style])
    return mark_safe(f'<time datetime="{exact}" title="{exact}" data-style="{style}">{shown}</time>')


@register.simple_tag
def is_demo() -> bool:
    """A tag and not context, because Django draws the page for a server error with no context."""
    return settings.THREADBOARD_DEMO


@register.simple_tag
def sign_in_methods() -> dict[str, bool]:
    return {"password": settings.THREADBOARD_PASSWORD_LOGIN, "provider": bool(settings.THREADBOARD_OIDC_ISSUER)}


@register.filter
def pairs(globs: dict[str, str]) -> list[tuple[str, str]]:
    """In a template, `globs.items` would find a field named `items` first."""
    return list(globs.items())


@register.filter
def call_summary(request: ToolRequest) -> str:
    """The tool's name and the start of its input, on one line."""
    values = (as_text(value)[:MAX_SUMMARY_LENGTH] for value in mapping(mask(request.input)).values())
    line = " ".join([request.tool_name, *values])
    return line if len(line) <= MAX_SUMMARY_LENGTH else f"{line[:MAX_SUMMARY_LENGTH]}…"
