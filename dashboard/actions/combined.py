"""A decision together with what follows from it: rules that allow such calls, or an interrupt."""

import time
from collections.abc import Sequence
from contextlib import suppress

from dashboard.actions import decisions, rules
from dashboard.actions.errors import ActionError, Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import steering
from dashboard.store.audit import Actor
from dashboard.store.models import Delivery, RequestState, ToolRequest
from dashboard.trace.requests import Kind

MAX_DELIVERY_SECONDS = 15
_NOT_RUN = "Not run, because a later call was denied and the session is being interrupted."


def approve_and_allow(actor: Actor, session_id: str, call_id: str, drafts: Sequence[rules.Draft]) -> None:
    """Records the approval and all the rules, or nothing."""
    require(actor, Permission.CHANGE_SESSION_RULES)
    with rules.changing_rules():  # It locks the waiting sessions, which must precede the decision's audit entry.
        decisions.decide(actor, session_id, call_id, "allow", is_single=False)
        for draft in drafts:
            rules.create(actor, draft)


def deny_and_interrupt(actor: Actor, session_id: str, call_id: str, reason: str = "", *, key: str) -> int:
    """Interrupts only once the API has the denial: an interrupt closes waiting calls, and the reason would be lost.

    Returns how many workflow runs keep running.
    """
    require(actor, Permission.STEER)
    try:
        denied = decisions.decide(actor, session_id, call_id, "deny", reason)
    except decisions.AlreadyDecided as refusal:
        if not refusal.is_repeat:
            raise
        denied = refusal.request
    _deny_earlier_calls(actor, denied)
    try:
        _wait_for_delivery(denied)
        return steering.interrupt(actor, session_id, key=key)
    except ActionError as error:
        raise Conflict(f"The call is denied, but the interrupt failed: {error}") from error


def _deny_earlier_calls(actor: Actor, denied: ToolRequest) -> None:
    """The API reads a thread's answers in the order of its calls, so these would hold the denial back."""
    waiting = ToolRequest.objects.open().filter(session_id=denied.session_id, thread_id=denied.thread_id)
    earlier = waiting.filter(kind=Kind.CONFIRMATION, opened_at__lte=denied.opened_at, pk__lt=denied.pk)
    for call_id in earlier.order_by("opened_at", "pk").values_list("call_id", flat=True):
        with suppress(Conflict):  # It has a decision already, or is held.
            decisions.decide(actor, denied.session_id, call_id, "deny", _NOT_RUN, is_single=False)


def _wait_for_delivery(request: ToolRequest) -> None:
    """Waits until the log shows the denial. Once the time is up, it is enough that the API has accepted it."""
    deadline = time.monotonic() + MAX_DELIVERY_SECONDS
    while request.state == RequestState.SENDING and time.monotonic() < deadline:
        time.sleep(0.05)
        request.refresh_from_db(fields=["state", "delivery"])
    if request.is_open and (request.state, request.delivery) != (RequestState.SENDING, Delivery.ACCEPTED):
        raise Conflict("The denial has not reached the API. Interrupt the session from its page.")
