"""The steps of a decision on its way to the API. Each is committed before the next begins."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.approvals import requests
from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.database.revisions import Revision, revising, revising_one
from dashboard.store.database.transactions import announce
from dashboard.store.models import Delivery, RequestState, Session, ToolRequest
from dashboard.store.models.requests import AWAITING_REPLY
from dashboard.store.sessions.freezes import Freezes


@dataclass(frozen=True)
class Decision:
    request_pk: int
    session_id: str
    thread_id: str
    call_id: str
    raw_reply: str
    decided_at: datetime | None
    delivery: str
    replaces_sent: bool
    """An earlier decision on this call was sent, and may yet be logged."""
    is_rule_approval: bool
    is_ours: bool
    """The follower that asked has the session's lease."""
    behind_since: datetime | None = field(compare=False)
    """Since when the session's log may hold events that we have not read."""

    @property
    def key(self) -> tuple[int, datetime | None]:
        return self.request_pk, self.decided_at


_OUTSTANDING = Prepared(
    lambda: (
        ToolRequest.objects.filter(state=RequestState.SENDING)
        .order_by("decided_at")
        .values_list(
            *("pk", "session_id", "thread_id", "call_id", "raw_decision", "decided_at", "delivery"),
            ExpressionWrapper(~Q(raw_replaced="[]"), BooleanField()),
            ExpressionWrapper(Q(decider_type="rule", decision_denies=False), BooleanField()),
            ExpressionWrapper(Q(session__follower=slot("follower")), BooleanField()),
            "session__behind_since",
        )
    )
)


def outstanding(follower: str) -> list[Decision]:
    """The decisions that the API's log does not show yet, in every follower's sessions, oldest first."""
    return [Decision(*row) for row in _OUTSTANDING.converted_rows(follower=follower)]


def is_outstanding(decision: Decision) -> bool:
    return _sending(decision).exists()


def begin(decision: Decision, follower: str) -> bool:
    """Notes that the API may have the decision from now on. False if there is nothing left to send."""
    with revising_one(decision.session_id, follower) as revision:
        sending = _sending(decision).exclude(delivery__in=(Delivery.ACCEPTED, Delivery.RESTORED))
        if decision.is_rule_approval and (request := sending.first()) and Freezes().cover(request):
            _give_up(revision, request, "A freeze began before the rule's approval was delivered.")
            return False
        first_sent_at = Coalesce("first_sent_at", Value(timezone.now()))
        return bool(sending.update(delivery=Delivery.IN_FLIGHT, first_sent_at=first_sent_at))


def reply_is_late(decision: Decision, follower: str) -> None:
    in_flight = _request(decision).filter(delivery=Delivery.IN_FLIGHT)
    _update(decision, follower, in_flight, delivery=Delivery.SLOW, problem="The API is slow to reply.")


def accepted(decision: Decision, follower: str, event_id: str, *, came_second: bool = False) -> None:
    """With `came_second`, the API had someone else's answer already, however like ours it looks."""
    unlogged = {"first_sent_at": None} if came_second else {}
    request = _request(decision)
    _update(decision, follower, request, delivery=Delivery.ACCEPTED, sent_event_id=event_id, problem="", **unlogged)


def failed(decision: Decision, follower: str, problem: str, delivery: str) -> None:
    """`delivery` sums up every try so far."""
    unlogged = {} if delivery == Delivery.UNKNOWN else {"first_sent_at": None}
    _update(decision, follower, _request(decision), delivery=delivery, problem=problem, **unlogged)


def not_logged(decision: Decision, follower: str) -> None:
    """The API has finished with every try and logged none, so an answer that appears from now on is not ours."""
    _update(decision, follower, _sending(decision), delivery=Delivery.FAILED, first_sent_at=None)


def delayed(decision: Decision, follower: str, problem: str) -> None:
    _update(decision, follower, _sending(decision).exclude(problem=problem), problem=problem)


def reply_lost(decision: Decision, follower: str) -> None:
    """Records that the API's reply will never come, so that the request's outcome does not wait for it."""
    _update(decision, follower, _request(decision).filter(delivery__in=AWAITING_REPLY), delivery=Delivery.UNKNOWN)


def give_up(decision: Decision, follower: str, problem: str) -> None:
    """Stops trying to deliver the decision, and returns the request to the inbox."""
    with revising_one(decision.session_id, follower) as revision:
        if request := _sending(decision).first():
            if request.delivery == Delivery.RESTORED:  # Any try would be in the log by now.
                request.first_sent_at = None
            _give_up(revision, request, problem)


def _give_up(revision: Revision, request: ToolRequest, problem: str) -> None:
    return_to_inbox(revision, request, problem)
    audit.record_request(audit.SYSTEM, "request.undelivered", request, problem=problem)
    requests.settle(revision, [request.call_id])  # It may have stayed open only to wait for our answer.


def return_to_inbox(revision: Revision, request: ToolRequest, problem: str = "") -> None:
    """The decider's name stays on the request, which keeps the rules from deciding it again."""
    request.state, request.problem, request.in_inbox = RequestState.PENDING, problem, True
    if request.delivery in (Delivery.WITHDRAWN, Delivery.RESTORED):
        request.approvals = []
    request.due_at = timezone.now()  # Restarts the deadline, which could otherwise deny the call at once.
    requests.save(revision, request)


def is_next_in_thread(decision: Decision) -> bool:
    """The API processes a thread's answers in the order of its calls, so a later one can stay unlogged."""
    waiting = ToolRequest.objects.open().filter(session_id=decision.session_id, thread_id=decision.thread_id)
    return waiting.order_by("opened_at", "pk").values_list("pk", flat=True).first() == decision.request_pk


def abandon_in_flight(sessions: QuerySet[Session]) -> None:
    """Marks the sessions' in-flight decisions as unknown: their follower has died or released them."""
    in_flight = ToolRequest.objects.filter(session__in=sessions, delivery__in=AWAITING_REPLY)
    for session_id, call_id in in_flight.values_list("session_id", "call_id"):
        with revising_one(session_id) as revision:
            in_flight.filter(call_id=call_id).update(delivery=Delivery.UNKNOWN)
            requests.settle(revision, [call_id])


def mark_restored() -> None:
    """A backup does not know what became of its calls, so its decisions are looked for in the log and never sent."""
    now = timezone.now()
    decided = ToolRequest.objects.filter(state__in=(RequestState.SENDING, RequestState.CLOSED)).exclude(decided_at=None)
    undelivered = decided.exclude(delivery__in=(Delivery.ACCEPTED, Delivery.WITHDRAWN))
    waiting = ToolRequest.objects.open().filter(session__imported=False)
    with revising(set(waiting.values_list("session_id", flat=True))) as revisions:
        for revision in revisions.values():
            revision.session.mark_behind(now)
        undelivered.filter(state=RequestState.SENDING).update(first_sent_at=Coalesce("first_sent_at", "decided_at"))
        undelivered.update(delivery=Delivery.RESTORED)
        waiting.filter(state=RequestState.PENDING).update(raw_approvals="[]")  # They may have been withdrawn since.


def _request(decision: Decision) -> QuerySet[ToolRequest]:
    """Empty once another decision has taken this one's place."""
    return ToolRequest.objects.filter(pk=decision.request_pk, decided_at=decision.decided_at)


def _sending(decision: Decision) -> QuerySet[ToolRequest]:
    return _request(decision).filter(state=RequestState.SENDING)


def _update(decision: Decision, follower: str, request: QuerySet[ToolRequest], **fields: object) -> None:
    with revising_one(decision.session_id, follower) as revision:
        if request.update(change=revision.change, **fields):
            # The log may hold an answer already, and whose it is depends on these fields.
            requests.settle(revision, [decision.call_id])
            announce(bus.INBOX)
