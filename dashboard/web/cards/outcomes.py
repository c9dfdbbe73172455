"""What became of a request, in words: who answered it, how, and with what reason."""

from dataclasses import dataclass

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from dashboard.store.archive.parsing import WHEN_SAVED
from dashboard.store.models import Delivery, RequestState, ToolRequest
from dashboard.trace.fields import label
from dashboard.trace.requests import Closure, Kind
from dashboard.trace.secrets import mask

WORDS_AND_TONES = {
    "allow": ("Approved", "good"),
    "deny": ("Denied", "bad"),
    "ok": ("Answered", "good"),
    "error": ("Answered with an error", "bad"),
}
DECISION_NAMES = {"allow": "Approval", "deny": "Denial", "ok": "Result", "error": "Error result"}
_CLOSURES: dict[str, str] = {
    Closure.RESULT: "The call already has its result.",
    Closure.INTERRUPTED: "The agent was interrupted.",
    Closure.MOVED_ON: "The agent moved on.",
    Closure.THREAD_ENDED: "Its thread ended.",
    Closure.SESSION_ENDED: "The session ended.",
    Closure.DELETED: "The session was deleted upstream.",
}


@dataclass(frozen=True)
class Outcome:
    words: str
    tone: str
    """A CSS class."""
    detail: str = ""
    """A denial's reason, or why the request is in this state."""


def outcome_of(request: ToolRequest) -> Outcome:
    decider = request.decided_by
    if decider is None:
        if request.closure == WHEN_SAVED:
            return Outcome("Was waiting when saved", "quiet")
        if request.state == RequestState.CLOSED:
            return Outcome("Closed without an answer", "quiet", _CLOSURES.get(request.closure, ""))
        return Outcome("Waiting for a result" if request.kind == Kind.RESULT else "Waiting for approval", "waiting")
    who = decider["name"] if decider["type"] == "outside" else _by_our_decider(request)
    if request.state == RequestState.SENDING:
        detail = request.problem or "Not yet confirmed by the API."
        return Outcome(f"{DECISION_NAMES[request.result]} {who} recorded", "busy", detail)
    verdict, tone = WORDS_AND_TONES.get(request.result, ("Answered", "quiet"))
    if decider["type"] == "outside" and request.decider_type and request.delivery != Delivery.WITHDRAWN:
        ours = DECISION_NAMES.get(label(request.decision.get("result")), "Result").lower()
        lost = f"The {ours} {_by_our_decider(request)} did not count: this answer came first."
        return Outcome(f"{verdict} {who}", tone, f"{lost} {mask(request.denial_reason)}".strip())
    return Outcome(f"{verdict} {who}", tone, mask(request.denial_reason))


def _by_our_decider(request: ToolRequest) -> str:
    if request.decider_type != "rule":
        return f"by {get_text_list([*request.approved_by] or [request.decider_name], 'and')}"
    return f"by the rule{pluralize(request.decider_detail.split(','))} “{request.decider_name}”"
