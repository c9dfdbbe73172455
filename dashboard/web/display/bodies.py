"""What an event says: its text, its other content blocks, and the fields that no row has a place for."""

from dataclasses import dataclass, replace

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.store.models import Event
from dashboard.trace.events import OMITTED, Category
from dashboard.trace.fields import label, mapping, sequence, text_of
from dashboard.web.display.markdown import render_markdown
from dashboard.web.display.text import Field, fields_of, reveal

CLIP = 4_000
_MOST_FIELDS = 30
_LARGEST_MARKDOWN = 100_000

_PROSE = (Category.MESSAGE, Category.DELEGATION)
_ENVELOPE = {"id", "type", "processed_at", "session_thread_id", OMITTED}
_ANSWERS = {"tool_use_id", "mcp_tool_use_id", "custom_tool_use_id"}
_ADDRESSES = {f"{end}_{name}" for end in ("to", "from") for name in ("session_thread_id", "thread_id", "agent_name")}
_PLACED: dict[str, set[str]] = {
    Category.DELEGATION: _ADDRESSES,
    Category.CALL: {"name", "input", "mcp_server_name", "evaluated_permission", "evaluation"},
    Category.CONFIRMATION: {"result", "deny_message", *_ANSWERS},
    Category.RESULT: {"is_error", *_ANSWERS},
    Category.ERROR: {"error"},
    Category.STATUS: {"agent_name", "stop_reason"},
    Category.SPAN: {"is_error", "model_request_start_id", "model_usage"},
}


@dataclass(frozen=True)
class Body:
    event: Event
    text: str
    fields: list[Field]
    attachments: list[str]
    """The types of the content blocks that have no text."""
    is_clipped: bool = False
    is_whole: bool = False

    @property
    def url(self) -> str:
        return reverse("event", args=[self.event.session_id, self.event.event_id])

    @property
    def html(self) -> SafeString:
        if self.event.category in _PROSE and len(self.text) <= _LARGEST_MARKDOWN:
            return format_html('<div class="prose">{}</div>', render_markdown(self.text))
        return format_html('<div class="code">{}</div>', reveal(self.text))

    @property
    def omitted(self) -> str:
        """The fields that were dropped for their size."""
        return ", ".join(mapping(self.event.data.get(OMITTED)))


def whole_body(event: Event) -> Body:
    data = event.data
    content = data.get("content")
    placed = _ENVELOPE | _PLACED.get(event.category, set())
    if event.category in (*_PROSE, Category.RESULT) and isinstance(content, str | list):
        placed.add("content")
    else:
        content = None
    own = fields_of(data.get("input", {})) if event.category == Category.CALL else []
    others = fields_of({name: value for name, value in data.items() if name not in placed and value is not None})
    blocks = (mapping(block) for block in sequence(content))
    attachments = [label(block.get("type")) or "unknown" for block in blocks if not isinstance(block.get("text"), str)]
    return Body(event, text_of(content), own + others, attachments, is_whole=True)


def body_of(event: Event) -> Body:
    """The body, cut to a size that a page can hold hundreds of."""
    whole = whole_body(event)
    fields = [
        replace(field, name=field.name and field.name[:CLIP], text=field.text[:CLIP])
        for field in whole.fields[:_MOST_FIELDS]
    ]
    kept = (whole.text[:CLIP], fields, whole.attachments[:_MOST_FIELDS])
    return Body(event, *kept, is_clipped=kept != (whole.text, whole.fields, whole.attachments))
