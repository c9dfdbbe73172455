"""A decision together with what follows from it: rules that allow such calls, or an interrupt."""

import time
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import QuerySet

from dashboard.actions import decisions, rules
from dashboard.actions.errors import ActionError, Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import steering
from dashboard.store.audit import Actor
from dashboard.store.database.reuse import release_connection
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


def _waiting_up_to(denied: ToolRequest) -> QuerySet[ToolRequest]:
    waiting = ToolRequest.objects.open().filter(session_id=denied.session_id, thread_id=denied.thread_id)
    return waiting.filter(kind=Kind.CONFIRMATION, opened_at__lte=denied.opened_at, pk__lte=denied.pk)


def _deny_earlier_calls(actor: Actor, denied: ToolRequest) -> None:
    """The API reads a thread's answers in the order of its calls, so these would hold the denial back."""
    earlier = _waiting_up_to(denied).exclude(pk=denied.pk)
    for call_id in earlier.order_by("opened_at", "pk").values_list("call_id", flat=True):
        with suppress(Conflict):  # It has a decision already, or is held.
            decisions.decide(actor, denied.session_id, call_id, "deny", _NOT_RUN, is_single=False)


def _wait_for_delivery(denied: ToolRequest) -> None:
    """Waits until the log shows the denial and the answers before it. When time is up, being accepted is enough."""
    deadline, waiting = time.monotonic() + MAX_DELIVERY_SECONDS, _waiting_up_to(denied)
    sending = waiting.filter(state=RequestState.SENDING)
    while sending.exists() and time.monotonic() < deadline:
        release_connection()
        time.sleep(0.05)
    is_given_up = waiting.filter(pk=denied.pk, state=RequestState.PENDING).exists()
    if is_given_up or sending.exclude(delivery=Delivery.ACCEPTED).exists():
        raise Conflict("The denial has not reached the API. Interrupt the session from its page.")
