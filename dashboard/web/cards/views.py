"""One call's own page, and the forms that answer it from any page."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions import decisions
from dashboard.actions.errors import ActionError
from dashboard.store.approvals import chains
from dashboard.store.audit import Actor
from dashboard.store.models import Session, ToolRequest
from dashboard.trace.fields import storable
from dashboard.web.cards.cards import Card, cards_of
from dashboard.web.common import roles
from dashboard.web.common.lookup import session_or_404
from dashboard.web.live.patches import Patch, patch_response, wants_patches
from dashboard.web.live.views import SessionView, Update


@dataclass(frozen=True)
class RequestView(SessionView):
    call_id: str
    can_decide: bool

    name = "request"

    def changes(self, session: Session, after: int) -> Update[int]:
        cards = self.cards(session)
        newest = chains.newest_changes([card.key for card in cards])
        patches: list[Patch] = []
        for card in cards:
            if newest.get(card.key, 0) > after:
                # A confirmation was on the page from the start, and its input may be huge; a result may be new.
                patches += [card.whole(into="cards")] if card.wants_result else [*card.chain_and_notes(), card.footer()]
        return Update(patches, session.change)

    def cards(self, session: Session) -> list[Card]:
        """The call's confirmation, then its result."""
        requests = ToolRequest.objects.known().filter(session=session, call_id=self.call_id).order_by("kind")
        return cards_of(list(requests), self.can_decide, alone=True)


@require_safe
def show(request: HttpRequest, session_id: str, call_id: str) -> HttpResponse:
    return _page(request, RequestView(session_id, call_id, roles.can_decide(request)))


@require_POST
def decide(request: HttpRequest, session_id: str, call_id: str) -> HttpResponse:
    result, reason = request.POST.get("result", ""), request.POST.get("reason", "")
    return _act(request, session_id, call_id, lambda by: decisions.decide(by, session_id, call_id, result, reason))


@require_POST
def answer(request: HttpRequest, session_id: str, call_id: str) -> HttpResponse:
    text, is_error = request.POST.get("text", ""), request.POST.get("result") == "error"
    return _act(request, session_id, call_id, lambda by: decisions.answer(by, session_id, call_id, text, is_error))


@require_POST
def withdraw(request: HttpRequest, session_id: str, call_id: str) -> HttpResponse:
    return _act(request, session_id, call_id, lambda by: decisions.withdraw(by, session_id, call_id))


def _act(request: HttpRequest, session_id: str, call_id: str, action: Callable[[Actor], ToolRequest]) -> HttpResponse:
    actor = roles.approver(request, "Your role can read requests, but not answer them.")
    view = RequestView(session_id, call_id, can_decide=True)
    try:
        decided = action(actor)
    except ActionError as refusal:
        if not wants_patches(request):
            return _page(request, view, refusal)
        lost = [refusal.request] if isinstance(refusal, decisions.AlreadyDecided) else []
        return patch_response([_card(request, each).footer() for each in lost], str(refusal), refusal.status)
    if wants_patches(request):
        return patch_response([_card(request, decided).footer()])
    return redirect("request", session_id, call_id)


def _card(request: HttpRequest, answered: ToolRequest) -> Card:
    return cards_of([answered], can_decide=True, alone="alone" in request.POST)[0]


def _page(request: HttpRequest, view: RequestView, refusal: ActionError | None = None) -> HttpResponse:
    session = session_or_404(view.session_id)
    cards = view.cards(session)
    if not cards:
        raise Http404
    if refusal:
        cards[-1] = replace(cards[-1], typed=storable(request.POST.get("reason") or request.POST.get("text", "")))
    context = {"session": session, "cards": cards, "refusal": refusal, "hello": view.hello(session.change)}
    return render(request, "cards/page.html", context, status=refusal.status if refusal else 200)
