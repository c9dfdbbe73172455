"""Says whose answer counted, and puts each request's outcome in the audit."""

from collections.abc import Sequence

from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Delivery, RequestState, ToolRequest
from dashboard.trace.events import PRIMARY, Category, Event
from dashboard.trace.fields import Json, text_of, to_stamp
from dashboard.trace.requests import Kind


def is_our_answer(request: ToolRequest, answers: Sequence[Event]) -> bool:
    """The API's answers name no actor, and one answer can have another id in each log."""
    first = answers[0]
    if request.delivery == Delivery.UNSENT or request.first_sent_at is None:
        return False
    if ours := next((answer for answer in answers if answer.id == request.sent_event_id), None):
        first_in_its_log = next(answer for answer in answers if answer.log == ours.log)
        return ours is first_in_its_log and _substance(ours.data) == _substance(first.data)
    # Two clocks are compared only once the reply has shown that the primary's answer is not the one that we sent.
    on_primary = next((answer.stamp for answer in answers if answer.log == PRIMARY), None)
    if request.sent_event_id and on_primary and on_primary < to_stamp(request.first_sent_at):
        return False
    return _substance(first.data) == _substance(request.decision)


def _substance(reply: Json) -> tuple[object, ...]:
    return (
        reply.get("result"),
        reply.get("deny_message") or "",
        text_of(reply.get("content")),
        not reply.get("is_error"),
    )


def note_run(request: ToolRequest, events: Sequence[Event]) -> None:
    """Only a result proves that an allowed call ran."""
    result = next((event for event in events if event.category is Category.RESULT), None)
    allowed = request.kind == Kind.CONFIRMATION and request.state == RequestState.ANSWERED and request.result == "allow"
    ran = ("error" if result.is_error else "ok") if allowed and result else ""
    if ran and not request.ran and request.audited == _outcome(request):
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
    if request.delivery == Delivery.IN_FLIGHT or request.audited == _outcome(request):
        return
    request.audited = _outcome(request)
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
        **_words(request),
    )


def _words(request: ToolRequest) -> Json:
    """What came with the answer. An approver's note is never sent, so only the decision's own entry has it."""
    if request.kind == Kind.RESULT:
        return {"text": text_of(request.answer.get("content"))}
    if request.answered_here and request.result == "allow":
        entries = AuditEntry.objects.filter(session_id=request.session_id, call_id=request.call_id)
        if decided := entries.filter(action="request.decided").order_by("number").last():
            return {"reason": decided.details.get("reason", "")}
    return {"reason": request.reason}


def _outcome(request: ToolRequest) -> str:
    return f"{request.state} {request.result} {'here' if request.answered_here else 'outside'}"
