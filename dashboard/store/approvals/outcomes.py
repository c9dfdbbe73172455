"""Says whose answer counted, and puts each request's outcome in the audit."""

import json
from collections.abc import Sequence

from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Delivery, RequestState, ToolRequest
from dashboard.store.models.requests import AWAITING_REPLY, SentDecision
from dashboard.trace.events import PRIMARY, Category, Event
from dashboard.trace.fields import Json, text_of, to_stamp
from dashboard.trace.requests import Kind


def awaits_reply(request: ToolRequest, answers: Sequence[Event]) -> bool:
    """The logged answer reads like the one we are sending, so only the API's reply can say whose it is."""
    is_in_flight = request.state == RequestState.SENDING and request.delivery == Delivery.IN_FLIGHT
    return is_in_flight and _content(answers[0].data) == _content(request.decision)


def credit(request: ToolRequest, answers: Sequence[Event]) -> None:
    """Sets `answered_here`. If a replaced decision is the one that counted, it is reinstated."""
    current = request.sent_decision
    matches = [sent for sent in (current, *request.replaced_decisions) if sent and _matches(sent, answers, request)]
    logged_ids = {answer.id for answer in answers}
    # A match by id is certain. Among the others, the newest decision is the likeliest.
    ours = max(matches, key=lambda sent: sent.sent_event_id in logged_ids, default=None)
    request.answered_here = ours is not None
    if ours and ours != current:
        request.reinstate_decision(ours)
        request.audited = ""


def _matches(sent: SentDecision, answers: Sequence[Event], request: ToolRequest) -> bool:
    """Whether the first answer is this decision. The API's answers name no actor."""
    first = answers[0]
    if ours := next((answer for answer in answers if answer.id == sent.sent_event_id), None):
        first_in_its_log = next(answer for answer in answers if answer.log == ours.log)
        return ours is first_in_its_log and _content(ours.data) == _content(first.data)
    if sent.sent_event_id:
        # An answer to a subagent can have another id in each log. An answer to the coordinator has only one.
        if request.thread_id == PRIMARY:
            return False
        # Our clock is compared with the API's only now that the ids have failed to match.
        on_primary = next((answer.stamp for answer in answers if answer.log == PRIMARY), None)
        if on_primary and on_primary < to_stamp(sent.first_sent_at):
            return False
    return _content(first.data) == _content(json.loads(sent.raw_decision))


def _content(reply: Json) -> tuple[object, ...]:
    return (
        reply.get("result"),
        reply.get("deny_message") or "",
        text_of(reply.get("content")),
        not reply.get("is_error"),
    )


def run_of(request: ToolRequest, events: Sequence[Event]) -> str:
    """`ok` or `error` for an allowed call that has its result, or else empty."""
    result = next((event for event in events if event.category is Category.RESULT), None)
    allowed = request.kind == Kind.CONFIRMATION and request.state == RequestState.ANSWERED and request.result == "allow"
    return ("error" if result.is_error else "ok") if allowed and result else ""


def note_run(request: ToolRequest, events: Sequence[Event]) -> None:
    """Records that an allowed call ran, once its result is stored."""
    ran = run_of(request, events)
    if ran and not request.ran and request.audited == summary(request):
        audit.record(
            audit.SYSTEM,
            "request.ran",
            session_id=request.session_id,
            call_id=request.call_id,
            agent=request.agent_name,
            tool=request.tool_name,
            ran=ran,
        )
    request.ran = ran


def record(request: ToolRequest) -> None:
    """Records the outcome once. While our own answer is in flight, the API's reply may yet show that it lost."""
    if request.delivery in AWAITING_REPLY or request.audited == summary(request):
        return
    request.audited = summary(request)
    if request.state == RequestState.CLOSED:
        audit.record_request(audit.SYSTEM, "request.closed", request, closure=request.closure)
        return
    ours = Actor(request.decider_type, request.decider_name, request.decider_detail)
    audit.record_request(
        ours if request.answered_here else audit.OUTSIDE,
        "request.answered",
        request,
        result=request.result,
        ran=request.ran,
        **_answer_text(request),
        **({"approved_by": request.approved_by} if request.answered_here and request.approvals else {}),
    )


def _answer_text(request: ToolRequest) -> Json:
    """The answer's text or reason. An approver's note is never sent, so only the decision's audit entry has it."""
    if request.kind == Kind.RESULT:
        return {"text": text_of(request.answer.get("content"))}
    if request.answered_here and request.result == "allow" and request.decided_at:
        entries = AuditEntry.objects.filter(session_id=request.session_id, call_id=request.call_id)
        if decided := entries.filter(action="request.decided", at__gte=request.decided_at).order_by("number").first():
            return {"reason": decided.exact_details.get("reason", "")}
    return {"reason": request.denial_reason}


def summary(request: ToolRequest) -> str:
    return f"{request.state} {request.result} {'here' if request.answered_here else 'outside'}"
