"""A tool call, its decisions and its result as one line. The input and the result are drawn when it is opened."""

from html import escape

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator

from dashboard.store.models import Event
from dashboard.store.sessions.transcript import Entry
from dashboard.trace.events import OMITTED, Category
from dashboard.trace.fields import label, text_of
from dashboard.web.cards.cards import Card, Outcome
from dashboard.web.templatetags.figures import span
from dashboard.web.text.escaping import reveal, reveal_name
from dashboard.web.text.tool_input import gist_of
from dashboard.web.transcript.bodies import deferred_body
from dashboard.web.transcript.row_layout import row_id

_MAX_REASON_LENGTH = 1_000
_MAX_FIRST_LINE_LENGTH = 200


def draw_call(entry: Entry, decisions: list[Outcome], card: Card | None) -> SafeString:
    event, result = entry.event, entry.result
    if card:
        folded = result and _folded(
            f'id="{row_id(event)}-result"', f'<span class="gist">Result</span> {_ending(entry)}', deferred_body(result)
        )
        return render_to_string("transcript/rows/card.html", {"card": card, "decisions": decisions, "result": folded})

    tool = " · ".join(filter(None, (label(event.data.get("mcp_server_name")), label(event.data.get("name")))))
    summary = [
        f'<bdi class="tool">{reveal_name(tool)}</bdi>',
        f'<bdi class="gist">{reveal_name(gist_of(event.data.get("input")))}</bdi>',
        *map(_state, decisions),
        _ending(entry),
        *(_reason(Truncator(each.detail).chars(_MAX_REASON_LENGTH)) for each in decisions if each.detail),
    ]
    attributes = f'id="{row_id(event)}-call"' + (f' data-call-id="{escape(event.call_id)}"' if decisions else "")
    detail = deferred_body(event) + (f"<h3>Result</h3>{deferred_body(result)}" if result else "")
    return _folded(attributes, " ".join(summary), detail)


def _folded(attributes: str, summary: str, detail: str) -> SafeString:
    return mark_safe(
        f'<details class="call" {attributes}><summary>{summary}</summary>'
        f'<div class="call-detail">{detail}</div></details>'
    )


def _state(outcome: Outcome) -> str:
    return f'<span class="call-state {outcome.tone}">{reveal_name(outcome.words)}</span>'


def _reason(text: str, tone: str = "") -> str:
    return f'<span class="call-reason {tone}">{reveal(text)}</span>'


def _ending(entry: Entry) -> str:
    """How the call went, how long it took and, if it failed, why."""
    result = entry.result
    pieces = [_state(Outcome("Past the size limit", "waiting"))] if _is_cut(entry.event) or _is_cut(result) else []
    if entry.event.data.get("evaluated_permission") == "deny":
        pieces.append(_state(Outcome("Denied by policy", "bad")))
    elif result and not any(request.result in ("deny", "error") for request in entry.requests):
        pieces.append(_state(Outcome("Failed", "bad") if result.is_error else Outcome("Done", "quiet")))
        pieces.append(f'<span class="call-time">{_duration(entry, result)}</span>')
        if result.is_error and (text := text_of(result.data.get("content")).lstrip()):
            pieces.append(_reason(text[:_MAX_FIRST_LINE_LENGTH].splitlines()[0], "call-error"))
    elif not entry.requests:
        pieces.append(_state(Outcome("No result yet", "quiet")))
    return " ".join(pieces)


def _is_cut(event: Event | None) -> bool:
    """Looks at the text first, to spare parsing a large result."""
    return event is not None and OMITTED in event.raw and OMITTED in event.data


def _duration(entry: Entry, result: Event) -> str:
    """From the approval, if there was one: the wait for a person is not the tool's time."""
    start = next((reply for reply in entry.replies if reply.category == Category.CONFIRMATION), entry.event)
    if not start.at or not result.at or result.position < start.position:
        return ""
    return span((result.position - start.position) / 1_000_000)
