"""Approves, denies, answers and holds tool requests. The follower delivers what is recorded here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from dashboard.actions import approvals
from dashboard.actions.errors import Conflict, Invalid, NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote.gateway import require_own_workspace
from dashboard.actions.texts import clean_text
from dashboard.rules.ruleset import RuleSet
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.approvals import deliveries, requests
from dashboard.store.audit import Actor
from dashboard.store.database.revisions import Revision, revising_one
from dashboard.store.database.transactions import announce
from dashboard.store.models import Delivery, RequestState, ToolRequest, User
from dashboard.store.sessions.freezes import Freezes
from dashboard.trace.fields import Json, encode
from dashboard.trace.requests import Kind

MAX_REASON_LENGTH = 4_000
MAX_RESULT_LENGTH = 100_000
MAX_HOLD_NOTE_LENGTH = 500

_PAST_TENSE = {"allow": "approved", "deny": "denied"}


class AlreadyDecided(Conflict):
    def __init__(self, request: ToolRequest, *, is_repeat: bool = False) -> None:
        self.request = request
        self.is_repeat = is_repeat
        """The same person has given the same answer before."""
        if decider := request.decided_by:
            who = decider["name"] if decider["type"] == "outside" else f"by {decider['name']}"
            super().__init__(f"This call was already {_PAST_TENSE.get(request.result, 'answered')} {who}.")
        else:
            super().__init__("This call no longer waits for an answer.")


class Held(Conflict):
    def __init__(self, request: ToolRequest) -> None:
        super().__init__(f"{request.held_by} holds this call: “{request.hold_note}”. Release it first.")


def decide(
    actor: Actor, session_id: str, call_id: str, result: str, reason: str = "", *, is_single: bool = True
) -> ToolRequest:
    """Allows or denies a call. Only a denial can tell the agent its reason; an approval's stays in the audit.

    The request stays pending if an ask rule needs more people to approve it.
    Without `is_single`, the decision is part of a wider one, which not even the holder may apply to a held call.
    """
    require(actor, Permission.DECIDE)
    if result not in _PAST_TENSE:
        raise Invalid('The result must be "allow" or "deny".')
    reason = clean_text(reason, "reason", MAX_REASON_LENGTH).strip()
    request = _find(session_id, call_id, Kind.CONFIRMATION)
    if result == "allow" and request.input_omitted:
        raise Invalid("This call's input is past the size limit and cannot be shown, so it can only be denied.")
    if result == "allow" and request.hides_purged_text:
        raise Invalid("A part of this call's input was purged and cannot be shown, so it can only be denied.")
    reply: Json = {"type": "user.tool_confirmation", "tool_use_id": call_id, "result": result}
    if result == "deny" and reason:
        reply["deny_message"] = reason
    return _claim(actor, request, reply, is_single=is_single, result=result, reason=reason)


def answer(actor: Actor, session_id: str, call_id: str, text: str, is_error: bool = False) -> ToolRequest:
    """Gives a custom tool's call its result."""
    require(actor, Permission.ANSWER)
    text = clean_text(text, "result", MAX_RESULT_LENGTH)
    if not text.strip():
        raise Invalid("The result is empty. Type what the tool should return.")
    reply = {
        "type": "user.custom_tool_result",
        "custom_tool_use_id": call_id,
        "content": [{"type": "text", "text": text}],
        "is_error": is_error,
    }
    request = _find(session_id, call_id, Kind.RESULT)
    return _claim(actor, request, reply, is_single=True, result="error" if is_error else "ok", text=text)


def withdraw(actor: Actor, session_id: str, call_id: str) -> ToolRequest:
    """Takes back a decision or a result that has not reached the API. The call then waits for a person again."""
    require(actor, Permission.WITHDRAW)
    of_call = _requests_of(session_id, call_id)
    # The sender takes the same lock to mark a decision as in flight, so only one of the two can succeed.
    with revising_one(session_id) as revision:
        newest = of_call.all().latest("kind")  # A custom tool's result comes after its confirmation.
        if newest.state == RequestState.PENDING:
            _withdraw_approval(actor, revision, newest)
            return newest
        if newest.state != RequestState.SENDING:
            raise AlreadyDecided(newest)
        if not newest.can_withdraw:
            raise Conflict("This decision may have reached the API, so it cannot be withdrawn.")
        is_own = newest.decided_by == {"type": actor.type, "name": actor.name}
        is_refusal = newest.decider_type == "user" and newest.result in ("deny", "error")
        if is_refusal and not is_own and RuleSet.in_force().requirements(newest):
            raise Conflict(f"Any approver's denial ends this call, so only {newest.decider_name} can withdraw it.")
        audit.record_request(actor, "request.withdrawn", newest, result=newest.result, decided_by=newest.decider_name)
        newest.delivery = Delivery.WITHDRAWN
        deliveries.return_to_inbox(revision, newest)
        announce(bus.DECISIONS)
    return newest


def _withdraw_approval(actor: Actor, revision: Revision, request: ToolRequest) -> None:
    if not request.approvals:
        raise Conflict("This call has no decision to withdraw.")
    own = User.objects.filter(username=actor.name).values_list("pk", flat=True) if actor.type == "user" else ()
    others = [each for each in request.approvals if each.user_id not in own]
    if others == request.approvals:
        raise Conflict("You have not approved this call. To stop it, deny it.")
    request.approvals = others
    requests.save(revision, request)
    audit.record_request(actor, "request.withdrawn", request, result="allow", decided_by=actor.name)


def hold(actor: Actor, session_id: str, call_id: str, note: str) -> ToolRequest:
    """Keeps a waiting call for the actor to decide. Holding it again replaces the note."""
    require(actor, Permission.HOLD)
    note = clean_text(note, "note", MAX_HOLD_NOTE_LENGTH).strip()
    if not note:
        raise Invalid("Write a note that says why you hold this call.")
    with _locked_while_pending(session_id, call_id) as (revision, request):
        if request.held_by not in ("", actor.name):
            raise Held(request)
        if request.hold_note != note:
            request.held_by, request.hold_note, request.in_inbox = actor.name, note, True
            requests.save(revision, request)
            audit.record_request(actor, "request.held", request, note=note)
    return request


def release(actor: Actor, session_id: str, call_id: str, holder: str = "") -> ToolRequest:
    """Ends a hold, whoever made it. With `holder`, only that person's: the one whose note the actor has seen."""
    require(actor, Permission.HOLD)
    with _locked_while_pending(session_id, call_id) as (revision, request):
        if request.held_by:
            if holder not in ("", request.held_by):
                raise Held(request)
            audit.record_request(actor, "request.released", request, held_by=request.held_by, note=request.hold_note)
            request.held_by = request.hold_note = ""
            request.due_at = timezone.now()  # The deadline starts again, or it would deny the call at once.
            requests.save(revision, request)
    return request


@contextmanager
def _locked_while_pending(session_id: str, call_id: str) -> Iterator[tuple[Revision, ToolRequest]]:
    """The call's newest request, under the lock that a decision's claim takes too."""
    request = _find(session_id, call_id, Kind(max(each.kind for each in _requests_of(session_id, call_id))))
    with revising_one(session_id) as revision:
        request.refresh_from_db()
        if request.state != RequestState.PENDING:
            raise AlreadyDecided(request)
        yield revision, request


def _requests_of(session_id: str, call_id: str) -> QuerySet[ToolRequest]:
    found = ToolRequest.objects.filter(session_id=session_id, call_id=call_id).select_related("session")
    if not found:
        raise NotFound("This session has no such request.")
    return found


def _find(session_id: str, call_id: str, kind: Kind) -> ToolRequest:
    by_kind = {request.kind: request for request in _requests_of(session_id, call_id)}
    if kind not in by_kind:
        needed = "an approval or a denial, not a result" if kind is Kind.RESULT else "a result, not an approval"
        raise Invalid(f"This call needs {needed}.")
    request = by_kind[kind]
    if request.session.imported:
        raise Conflict("This session was imported from a file, so nothing can be sent to it.")
    if request.is_open and request.due_at is None:
        raise Conflict("This session's history is still being read, and may already hold the answer. Try again soon.")
    return request


def _claim(actor: Actor, request: ToolRequest, reply: Json, *, is_single: bool, **details: Any) -> ToolRequest:
    require_own_workspace()
    # Rules, groups and people change only under the audit's lock, so what is read of them here stays true.
    with revising_one(request.session_id) as revision, audit.exclusively():
        request.refresh_from_db()
        if request.is_held and not (is_single and actor.is_person(request.held_by)):
            raise Held(request)
        if actor.type == "rule" and reply.get("result") == "allow" and Freezes().cover(request):
            raise Conflict("This session is frozen, so no rule can allow its calls.")
        if request.state != RequestState.PENDING or details["result"] in ("deny", "error"):
            request.approvals = []
        elif requirements := approvals.count(actor, request, details.get("text", "")):
            details |= {"approved_by": request.approved_by, "required_by": [each.rule.name for each in requirements]}
            if any(each.missing for each in requirements):
                request.in_inbox = True
                requests.save(revision, request)
                del details["result"]  # The audit's filter by result finds decisions, and this is not yet one.
                audit.record_request(actor, "request.approval_added", request, **details)
                return request
        request.set_decision_aside()
        won = ToolRequest.objects.filter(pk=request.pk, state=RequestState.PENDING).update(
            raw_replaced=request.raw_replaced,
            raw_approvals=request.raw_approvals,
            state=RequestState.SENDING,
            raw_decision=encode(reply),
            decision_denies=reply.get("result") == "deny",
            decider_type=actor.type,
            decider_name=actor.name,
            decider_detail=actor.detail,
            decided_at=timezone.now(),
            delivery=Delivery.UNSENT,
            first_sent_at=None,
            sent_event_id="",
            problem="",
            change=revision.change,
        )
        request.refresh_from_db()
        if not won:
            is_same_actor = request.decided_by == {"type": actor.type, "name": actor.name}
            raise AlreadyDecided(request, is_repeat=is_same_actor and request.decision == reply)
        audit.record_request(actor, "request.decided", request, **details)
        announce(bus.DECISIONS, bus.INBOX)
    return request
