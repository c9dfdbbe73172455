"""The steps of a decision on its way to the API. Each is committed before the next begins."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from dashboard.store import audit, requests
from dashboard.store.models import Delivery, RequestState, Session, ToolRequest
from dashboard.store.revisions import revising_one


@dataclass(frozen=True)
class Decision:
    request_pk: int
    session_id: str
    thread_id: str
    raw_reply: str
    decided_at: datetime | None
    delivery: str


def outstanding(follower: str) -> list[Decision]:
    """The decisions in this follower's sessions that the API's log does not show yet, oldest first."""
    sending = ToolRequest.objects.filter(state=RequestState.SENDING).order_by("decided_at")
    fields = ("session__follower", "pk", "session_id", "thread_id", "raw_decision", "decided_at", "delivery")
    return [Decision(*row[1:]) for row in sending.values_list(*fields) if row[0] == follower]


def is_outstanding(decision: Decision) -> bool:
    return _sending(decision).exists()


def begin(decision: Decision, follower: str) -> bool:
    """Notes that the API may have the decision from now on. False if there is nothing left to send."""
    with revising_one(decision.session_id, follower):
        sending = _sending(decision).exclude(delivery=Delivery.ACCEPTED)
        sending.filter(first_sent_at=None).update(first_sent_at=timezone.now())
        return bool(sending.update(delivery=Delivery.IN_FLIGHT))


def accepted(decision: Decision, follower: str, event_id: str, *, came_second: bool = False) -> None:
    """With `came_second`, the API had someone else's answer already, however like ours it looks."""
    with _updating(decision, follower) as request:
        request.delivery, request.sent_event_id, request.problem = Delivery.ACCEPTED, event_id, ""
        request.first_sent_at = None if came_second else request.first_sent_at


def failed(decision: Decision, follower: str, problem: str, *, may_have_arrived: bool) -> None:
    with _updating(decision, follower) as request:
        request.delivery = Delivery.UNKNOWN if may_have_arrived else Delivery.UNSENT
        request.first_sent_at = request.first_sent_at if may_have_arrived else None
        request.problem = problem if request.is_open else ""


def broke_off(decision: Decision, follower: str) -> None:
    """No reply will be heard, so the request's outcome must not wait for one."""
    with _updating(decision, follower) as request:
        if request.delivery == Delivery.IN_FLIGHT:
            request.delivery = Delivery.UNKNOWN


def give_back(decision: Decision, follower: str, problem: str) -> None:
    """The call still waits and we cannot deliver, so a person has to see the card again."""
    with _updating(decision, follower) as request:
        if request.state == RequestState.SENDING and request.decided_at == decision.decided_at:
            request.state, request.problem = RequestState.PENDING, problem
            request.due_at = timezone.now()  # Or the deadline would overrule the decision before anyone saw this.
            audit.record_request(audit.SYSTEM, "request.undelivered", request, problem=problem)


def is_next_in_thread(decision: Decision) -> bool:
    """The API processes a thread's answers in the order of its calls, so a later one can stay unlogged."""
    waiting = ToolRequest.objects.open().filter(session_id=decision.session_id, thread_id=decision.thread_id)
    return waiting.order_by("opened_at", "pk").values_list("pk", flat=True).first() == decision.request_pk


def abandon_in_flight(sessions: QuerySet[Session]) -> None:
    """Their follower has died, or gives them up, before it has heard a reply."""
    in_flight = ToolRequest.objects.filter(session__in=sessions, delivery=Delivery.IN_FLIGHT)
    for session_id, call_id in in_flight.values_list("session_id", "call_id"):
        with revising_one(session_id) as revision:
            in_flight.filter(call_id=call_id).update(delivery=Delivery.UNKNOWN)
            requests.settle(revision, [call_id])


def _sending(decision: Decision) -> QuerySet[ToolRequest]:
    return ToolRequest.objects.filter(
        pk=decision.request_pk, state=RequestState.SENDING, decided_at=decision.decided_at
    )


@contextmanager
def _updating(decision: Decision, follower: str) -> Iterator[ToolRequest]:
    with revising_one(decision.session_id, follower) as revision:
        request = ToolRequest.objects.get(pk=decision.request_pk)
        yield request
        requests.save(revision, request)
        if not request.is_open:  # The log was quicker than the reply, which may change whose answer it holds.
            requests.settle(revision, [request.call_id])
