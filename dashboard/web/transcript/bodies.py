"""What an event says: its text, its other content blocks, and the fields that no row has a place for."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from dashboard.store.models import Event
from dashboard.trace.events import OMITTED, Category
from dashboard.trace.fields import label, mapping
from dashboard.trace.readable.markdown import MAX_MARKDOWN_SIZE
from dashboard.web.text.blocks import Part, parts_of
from dashboard.web.text.escaping import Field, fields_of, reveal_coloured
from dashboard.web.text.highlight import highlight
from dashboard.web.text.images import BrokenImage, decode_image
from dashboard.web.text.markdown import render_markdown
from dashboard.web.text.results import formatted
from dashboard.web.text.tool_input import highlight_fields, with_diff
from dashboard.web.transcript.notes import Note, note_of

MAX_BODY_LENGTH = 4_000
MAX_OPENED_BODY_LENGTH = 20_000
"""A tool row's bodies come one at a time, when it is opened, so they can be larger."""

_DEFERRED, _CLIPPED, _CHOSEN = range(3)
_LOADER = (
    '<span class="loading" hx-get="{}" hx-trigger="intersect" hx-sync="this:drop" hx-target="closest .body" '
    'hx-swap="morph">Loading…</span>'
)
_MAX_ITEMS = 30

_WITH_CONTENT = (Category.MESSAGE, Category.DELEGATION, Category.RESULT)
_ENVELOPE = {"id", "type", "processed_at", "session_thread_id", OMITTED}
_ANSWERS = {"tool_use_id", "mcp_tool_use_id", "custom_tool_use_id"}
_ADDRESSES = {f"{end}_{name}" for end in ("to", "from") for name in ("session_thread_id", "thread_id", "agent_name")}
_SUBJECTS = {"agent_name", "outcome_id", "workflow_run_id"}
_SHOWN_IN_ROW: dict[str, set[str]] = {
    Category.DELEGATION: _ADDRESSES,
    Category.CALL: {"name", "input", "mcp_server_name", "evaluated_permission", "evaluation"},
    Category.RESULT: {"is_error", *_ANSWERS},
}


@dataclass(frozen=True)
class Body:
    event: Event
    parts: list[Part]
    inputs: list[Field]
    others: list[Field]
    is_clipped: bool = False
    is_exact: bool = False
    """A result is shown as it is stored, with no formatting."""
    is_chosen: bool = False
    """The reader asked for this form of it."""
    language: str = ""
    """The language in which to highlight a result's text."""

    @property
    def is_empty(self) -> bool:
        return not (self.parts or self.inputs or self.others or self.omitted)

    @property
    def is_formatted(self) -> bool:
        return any(part.is_formatted for part in self.parts)

    @property
    def omitted(self) -> str:
        """The fields that were dropped for their size."""
        return ", ".join(mapping(self.event.data.get(OMITTED)))

    @property
    def html(self) -> SafeString:
        content = "".join(map(self._drawn, self.parts))
        has_links = self.is_clipped or self.is_formatted or self.is_exact
        if not self.parts or self.inputs or self.others or self.omitted or has_links:
            fields = highlight_fields(label(self.event.data.get("name")), self.inputs) + self.others
            content += render_to_string("transcript/body.html", {"body": self, "fields": fields})
        return _wrapped(self.event, content, _CHOSEN if self.is_chosen else _CLIPPED)

    def _drawn(self, part: Part) -> SafeString:
        if part.kind:
            return render_to_string(
                "transcript/block.html", {"part": part, **(self._image(part) if part.is_image else {})}
            )
        size = sum(len(each.text) for each in self.parts[: _MAX_ITEMS + 1])
        if self.event.category != Category.RESULT and size <= MAX_MARKDOWN_SIZE and part.index < _MAX_ITEMS:
            return format_html('<div class="prose">{}</div>', render_markdown(part.text))
        language = "" if part.index else self.language
        code = reveal_coloured(part.text, part.runs) if part.runs else highlight(part.text, language)
        return format_html('<div class="code">{}</div>', code)

    def _image(self, part: Part) -> dict[str, Any]:
        try:
            decode_image(self.event.data["content"][part.index])
        except BrokenImage as problem:
            return {"problem": str(problem)}
        return {"image": reverse("image", args=[self.event.pk, part.index])}


def whole_body(event: Event, *, exact: bool = False) -> Body:
    return _body(event, None, exact, length=None)


def _body(event: Event, note: Note | None, exact: bool, length: int | None) -> Body:
    """A result's texts may stop anywhere past `length`."""
    data = event.data
    note = note or note_of(event.type, data)
    shown = _ENVELOPE | _SHOWN_IN_ROW.get(event.category, set())
    content = data.get("content")
    if note:
        parts = parts_of(note.prose)
        shown.update(note.covered, _SUBJECTS)
    elif event.category in _WITH_CONTENT and isinstance(content, str | list):
        parts = parts_of(content)
        shown.add("content")
    else:
        parts = []
    if event.category == Category.RESULT and not exact:
        parts = [part if part.kind else formatted(part, length) for part in parts]
    inputs = fields_of(data.get("input", {})) if event.category == Category.CALL else []
    others = fields_of({name: value for name, value in data.items() if name not in shown and value is not None})
    return Body(event, parts, with_diff(label(data.get("name")), inputs), others, is_exact=exact)


def body_of(event: Event, note: Note | None = None, clip: int = MAX_BODY_LENGTH, *, exact: bool = False) -> Body:
    """The body, cut to a size that a page can hold hundreds of. An edit's diff stays whole."""
    whole = _body(event, note, exact, clip)
    parts, room = [], clip
    for part in whole.parts[:_MAX_ITEMS]:
        if room or part.kind:
            parts.append(replace(part, text=part.text[:room]) if len(part.text) > room else part)
            room -= len(parts[-1].text)
    kept = (parts, _clipped(whole.inputs, clip), _clipped(whole.others, clip))
    return Body(event, *kept, is_clipped=kept != (whole.parts, whole.inputs, whole.others), is_exact=exact)


def _clipped(fields: list[Field], clip: int) -> list[Field]:
    return [replace(each, name=each.name and each.name[:clip], text=each.text[:clip]) for each in fields[:_MAX_ITEMS]]


def deferred_body(event: Event) -> SafeString:
    """A placeholder that fetches the body when it comes into view."""
    return _wrapped(event, _LOADER.format(f"{_bodies_url()}{event.pk}/"), _DEFERRED)


@cache
def _bodies_url() -> str:
    """What the address of a body begins with. `reverse` is too slow to call for each row."""
    return reverse("body", args=[0]).removesuffix("0/")


def _wrapped(event: Event, content: str, stage: int) -> SafeString:
    """A page ignores a lower `data-change`, so a row that is drawn again keeps what the reader has loaded."""
    return mark_safe(f'<div class="body" id="body-{event.pk}" data-change="{stage}">{content}</div>')
