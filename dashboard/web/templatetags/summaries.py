from urllib.parse import quote

from django import template
from django.utils.safestring import SafeString

from dashboard.store.summary.quotes import Quote
from dashboard.trace.readable import message_text
from dashboard.web.text.escaping import reveal, reveal_name

MAX_LINE_LENGTH = 240

register = template.Library()


@register.filter
def at_event(event_id: str) -> str:
    return f"?event={quote(event_id, safe='')}"


@register.filter
def message_line(message: Quote, length: int = MAX_LINE_LENGTH) -> SafeString:
    """Its start, without Markdown's marks."""
    return reveal(" ".join(message_text(_start(message.text, length)).split()) or "(no text)")


@register.filter
def plain_line(quoted: Quote) -> SafeString:
    return reveal_name(" ".join(_start(quoted.text, MAX_LINE_LENGTH).split()))


def _start(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
