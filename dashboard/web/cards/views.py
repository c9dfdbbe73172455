"""One call's own page, and the forms that answer it from any page."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions import combined, decisions
from dashboard.actions.errors import Conflict
from dashboard.actions.permissions import Permission, may, require
from dashboard.automation.authoring.offers import Scope
from dashboard.store.approvals import chains
from dashboard.store.models import Session, ToolRequest
from dashboard.trace.fields import Json
from dashboard.trace.requests import Kind
from dashboard.trace.steering import RUNS_GO_ON
from dashboard.web.cards.cards import Card, cards_of
from dashboard.web.cards.forms import (
    AllowForm,
    DecisionForm,
    HoldForm,
    ProposalForm,
    ReasonForm,
    ReleaseForm,
    ResultForm,
)
from dashboard.web.cards.offers import render_offer, scopes_for
from dashboard.web.cards.proposals import check_typed_result, text_to_approve
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.lookup import session_or_404
from dashboard.web.common.request import PageRequest
from dashboard.web.live import swaps
from dashboard.web.live.views import SessionView, Update


@dataclass(frozen=True)
class RequestView(SessionView):
    call_id: str
    can_decide: bool

    name = "request"

    def changes(self, session: Session, after: int) -> Update[int]:
        cards = self.cards(session)
        newest = chains.newest_changes([card.key for card in cards])
        changed: list[str] = []
        for card in cards:
            if newest.get(card.key, 0) > after:
                # Only a result's card can appear after the page was loaded.
                is_maybe_new = card.wants_result
                changed += [swaps.upsert(card.render(), into="cards")] if is_maybe_new else card.morph_changing_parts()
        return Update(changed, session.change)

    def cards(self, session: Session) -> list[Card]:
        """The call's confirmation, then its result."""
        requests = ToolRequest.objects.known().filter(session=session, call_id=self.call_id).order_by("kind")
        return cards_of(list(requests), self.can_decide, alone=True)


@require_safe
def show(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    return _page(request, session_id, call_id)


@require_POST
def decide(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.DECIDE)

    def act(data: Json) -> None:
        decisions.decide(request.actor, session_id, call_id, data["result"], data["reason"])

    return _submit(request, session_id, call_id, DecisionForm(request.POST), act, Kind.CONFIRMATION)


@require_safe
def offer(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.CHANGE_SESSION_RULES)
    call = get_object_or_404(ToolRequest, session=session_id, call_id=call_id, kind=Kind.CONFIRMATION)
    scopes, scope = scopes_for(request.user, call), request.GET.get("scope", Scope.SESSION)
    if scope not in scopes:
        raise Http404
    return HttpResponse(render_offer(request, call, scopes, Scope(scope)))


@require_POST
def approve_and_allow(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.CHANGE_SESSION_RULES)
    form = AllowForm(request.POST)

    def act(data: Json) -> None:
        drafts = data["shown"]
        try:
            combined.approve_and_allow(request.actor, session_id, call_id, drafts)
        except decisions.AlreadyDecided as refusal:
            raise Conflict(f"{refusal} No rule was saved.") from None
        messages.success(request, "Rule saved." if len(drafts) == 1 else f"{len(drafts)} rules saved.")

    return _with_refusal_as_message(request, form, _submit(request, session_id, call_id, form, act, Kind.CONFIRMATION))


@require_POST
def deny_and_interrupt(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.STEER)

    def act(data: Json) -> None:
        open_runs = combined.deny_and_interrupt(request.actor, session_id, call_id, data["reason"], key=data["key"])
        messages.success(request, f"Interrupt sent. {RUNS_GO_ON}" if open_runs else "Interrupt sent.")

    return _submit(request, session_id, call_id, ReasonForm(request.POST), act, Kind.CONFIRMATION)


@require_POST
def answer(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.ANSWER)

    def act(data: Json) -> None:
        is_error = data["result"] == "error"
        if not is_error and (call := _result_requests(session_id, call_id).first()):
            check_typed_result(call, data["text"], data["seen"])
        decisions.answer(request.actor, session_id, call_id, data["text"], is_error)

    return _submit(request, session_id, call_id, ResultForm(request.POST), act, Kind.RESULT)


@require_POST
def approve_result(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.ANSWER)

    def act(data: Json) -> None:
        text = text_to_approve(get_object_or_404(_result_requests(session_id, call_id)), data["seen"])
        decisions.answer(request.actor, session_id, call_id, text)

    return _submit(request, session_id, call_id, ProposalForm(request.POST), act, Kind.RESULT)


@require_POST
def withdraw(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.WITHDRAW)
    form = ActionForm(request.POST)
    return _submit(request, session_id, call_id, form, lambda _: decisions.withdraw(request.actor, session_id, call_id))


@require_POST
def hold(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.HOLD)
    form = HoldForm(request.POST)

    def act(data: Json) -> None:
        decisions.hold(request.actor, session_id, call_id, data["note"])

    return _with_refusal_as_message(request, form, _submit(request, session_id, call_id, form, act))


@require_POST
def release(request: PageRequest, session_id: str, call_id: str) -> HttpResponse:
    require(request.user, Permission.HOLD)

    def act(data: Json) -> None:
        decisions.release(request.actor, session_id, call_id, data["holder"])

    return _submit(request, session_id, call_id, ReleaseForm(request.POST), act)


def _result_requests(session_id: str, call_id: str) -> QuerySet[ToolRequest]:
    return ToolRequest.objects.filter(session=session_id, call_id=call_id, kind=Kind.RESULT)


def _with_refusal_as_message(request: PageRequest, form: ActionForm, response: HttpResponse) -> HttpResponse:
    """For a form in the card's dialog, which may cover the card's own notice."""
    if form.errors and request.htmx:
        messages.error(request, form.refusal)
    return response


def _submit(
    request: PageRequest,
    session_id: str,
    call_id: str,
    form: ActionForm,
    act: Callable[[Json], object],
    kind: Kind | None = None,
) -> HttpResponse:
    """Replies with the footer of the call's card of that kind, or else of its last card."""

    def act_unless_repeated(data: Json) -> None:
        try:
            act(data)
        except decisions.AlreadyDecided as refusal:
            if not refusal.is_repeat:
                raise

    is_done = form.submit(request, act_unless_repeated)
    if not request.htmx:
        return redirect("request", session_id, call_id) if is_done else _page(request, session_id, call_id, form)
    by_kind = {each.kind: each for each in ToolRequest.objects.filter(session=session_id, call_id=call_id)}
    if not by_kind:
        raise Http404
    [card] = cards_of([by_kind.get(kind or "") or by_kind[max(by_kind)]], True, alone="alone" in request.POST)
    card = replace(card, form=form)
    return HttpResponse(card.render("footer") + card.render("refusal"), status=form.status)


def _page(request: PageRequest, session_id: str, call_id: str, refused: ActionForm | None = None) -> HttpResponse:
    view = RequestView(session_id, call_id, may(request.user, Permission.DECIDE))
    session = session_or_404(session_id)
    cards = view.cards(session)
    if not cards:
        raise Http404
    cards[-1] = replace(cards[-1], form=refused)
    context = {"session": session, "cards": cards, "subscription": view.subscription(session.change)}
    return render(request, "cards/page.html", context, status=refused.status if refused else 200)
