"""A tool call, its decisions and its result as one line. The input and the result are drawn when it is opened."""

from collections.abc import Sequence

from django.template.loader import render_to_string
from django.utils.html import format_html_join
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from dashboard.store.models import Event, ToolRequest
from dashboard.store.sessions.transcript import Entry
from dashboard.trace.events import OMITTED, Category
from dashboard.trace.fields import label, text_of
from dashboard.trace.readable import terminal_text
from dashboard.trace.requests import CUT_SHORT, Kind
from dashboard.web.cards.cards import Card
from dashboard.web.cards.outcomes import Outcome
from dashboard.web.common.addresses import with_query
from dashboard.web.templatetags.figures import span
from dashboard.web.text.escaping import reveal, reveal_name
from dashboard.web.text.tool_input import summarize_input
from dashboard.web.transcript.bodies import MAX_BODY_LENGTH, deferred_body
from dashboard.web.transcript.row_layout import render_flat, row_id

_MAX_REASON_LENGTH = 1_000
_MAX_FIRST_LINE_LENGTH = 200

Label = tuple[str, str]
"""Its CSS classes and its text."""


def draw_call(entry: Entry, decisions: list[Outcome], card: Card | None) -> SafeString:
    event, data = entry.event, entry.event.data
    result = entry.result and deferred_body(entry.result)
    if card:
        context = {"id": f"{row_id(event)}-result", "card": card, "decisions": decisions, "result": result}
        return render_to_string("transcript/rows/card.html", context | {"labels": _draw(_result_labels(entry))})

    states = [(f"call-state {each.tone}", reveal_name(each.words)) for each in decisions]
    reasons = [Truncator(each.detail).chars(_MAX_REASON_LENGTH) for each in decisions if each.detail]
    context = {
        "id": f"{row_id(event)}-call",
        "call_id": event.call_id if decisions else "",
        "tool": reveal_name(" · ".join(filter(None, (label(data.get("mcp_server_name")), label(data.get("name")))))),
        "summary": reveal_name(summarize_input(data.get("input"))),
        "labels": _draw([*states, *_result_labels(entry), *(("call-reason", reveal(each)) for each in reasons)]),
        "input": deferred_body(event),
        "result": result,
        "rule_url": _rule_url(entry),
    }
    return render_flat("transcript/rows/call.html", context)


def _rule_url(entry: Entry) -> str:
    """Empty unless the call was approved or denied."""
    if not any(request.kind == Kind.CONFIRMATION and request.decided_by for request in entry.requests):
        return ""
    return with_query("new_rule", {"session": entry.event.session_id, "call": entry.event.call_id})


def _draw(labels: list[Label]) -> SafeString:
    return format_html_join(" ", '<span class="{}">{}</span>', labels)


def _result_labels(entry: Entry) -> list[Label]:
    """How the call went, how long it took and, if it failed, why."""
    result = entry.result
    labels = [("call-state waiting", "Past the size limit")] if _is_cut(entry.event) or _is_cut(result) else []
    if entry.event.data.get("evaluated_permission") == "deny":
        labels.append(("call-state bad", "Denied by policy"))
    elif result and not _is_explained(result, entry.requests):
        labels.append(("call-state bad", "Failed") if result.is_error else ("call-state quiet", "Done"))
        labels.append(("call-time", _duration(entry, result)))
        if result.is_error and (text := _start_of(result)):
            labels.append(("call-reason call-error", reveal(text[:_MAX_FIRST_LINE_LENGTH].splitlines()[0])))
    elif not entry.requests:
        labels.append(("call-state quiet", "No result yet"))
    return labels


def _is_explained(result: Event, requests: Sequence[ToolRequest]) -> bool:
    """Whether it only reports how a request ended, which the row already says."""
    return any(each.result in ("deny", "error") or (result.is_error and each.closure in CUT_SHORT) for each in requests)


def _start_of(result: Event) -> str:
    """JSON is left on its line: formatted, its first line would be a brace."""
    return terminal_text(text_of(result.data.get("content")).lstrip()[:MAX_BODY_LENGTH]).lstrip()


def _is_cut(event: Event | None) -> bool:
    """Whether fields were dropped for their size. Searches the raw text first, to avoid parsing a large result."""
    return event is not None and OMITTED in event.raw and OMITTED in event.data


def _duration(entry: Entry, result: Event) -> str:
    """From the approval, if there was one: the wait for a person is not the tool's time."""
    start = next((reply for reply in entry.replies if reply.category == Category.CONFIRMATION), entry.event)
    if not start.at or not result.at or result.position < start.position:
        return ""
    return span((result.position - start.position) / 1_000_000)
