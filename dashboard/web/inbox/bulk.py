"""Approves or denies several requests that someone ticked, after showing each of them in full."""

import re
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions import decisions
from dashboard.actions.errors import ActionError, Invalid
from dashboard.store.audit import Actor
from dashboard.store.models import ToolRequest
from dashboard.trace.fields import storable
from dashboard.web.cards.cards import Card, Outcome, cards_of, outcome_of
from dashboard.web.common import roles
from dashboard.web.text.tool_input import summarize_input

MAX_AT_ONCE = 50


@dataclass(frozen=True)
class Report:
    """What became of one chosen request. It has no card if it is no longer stored."""

    card: Card | None
    outcome: Outcome
    is_recorded: bool = False

    @property
    def gist(self) -> str:
        return summarize_input(self.card.request.input) if self.card else ""


@require_safe
def review(request: HttpRequest) -> HttpResponse:
    _decider(request)
    try:
        return _review_page(request, _chosen(request.GET))
    except Invalid as refusal:
        return _review_page(request, [], refusal)


@require_POST
def decide(request: HttpRequest) -> HttpResponse:
    actor, chosen = _decider(request), []
    result, reason = request.POST.get("result", ""), request.POST.get("reason", "")
    try:
        chosen = _chosen(request.POST)
        _check(result, reason)
    except Invalid as refusal:
        return _review_page(request, chosen, refusal)
    reports = [_unfit(card) or _decide(actor, card, result, reason) for card in chosen if card]
    reports += [_GONE] * chosen.count(None)
    context = {"reports": reports, "recorded": sum(report.is_recorded for report in reports), "result": result}
    return render(request, "inbox/bulk_result.html", context)


_GONE = Report(None, Outcome("Left out: this request is no longer stored", "quiet"))


def _decider(request: HttpRequest) -> Actor:
    return roles.approver(request, "Your role can read requests, but not answer them.")


def _chosen(form: QueryDict) -> list[Card | None]:
    """Oldest first, then a None for each request that is not stored."""
    named = set(form.getlist("request"))
    if not named:
        raise Invalid("No request was ticked. Tick some in the inbox first.")
    if len(named) > MAX_AT_ONCE:
        raise Invalid(f"{len(named)} requests were ticked; the limit is {MAX_AT_ONCE}. Go back and untick some.")
    if not all(re.fullmatch("[1-9][0-9]{0,17}", number) for number in named):
        raise Invalid("That is not a list of requests. Tick them in the inbox again.")
    requests = list(ToolRequest.objects.known().filter(pk__in=named).order_by("opened_at", "pk"))
    return [*cards_of(requests, can_decide=False), *[None] * (len(named) - len(requests))]


def _check(result: str, reason: str) -> None:
    """What would fail for every request is refused once, while the form can still be given back."""
    if result not in ("allow", "deny"):
        raise Invalid("Choose to approve or to deny.")
    if len(reason) > decisions.MAX_REASON_LENGTH:
        raise Invalid(f"The reason has {len(reason):,} characters; the limit is {decisions.MAX_REASON_LENGTH:,}.")


def _unfit(card: Card) -> Report | None:
    if card.can_decide_in_bulk:
        return None
    if not card.is_pending:
        return _too_late(card, card.request)
    why = "it needs a typed result" if card.wants_result else "its input is too large to show in a list"
    return Report(card, Outcome(f"Left out: {why}", "waiting"))


def _too_late(card: Card, settled: ToolRequest) -> Report:
    outcome = outcome_of(settled)
    words = "Left out: someone was quicker" if settled.decided_by else "Left out: it no longer waits"
    return Report(card, Outcome(words, "waiting", f"{outcome.words}. {outcome.detail}".strip()))


def _decide(actor: Actor, card: Card, result: str, reason: str) -> Report:
    try:
        decided = decisions.decide(actor, card.session.id, card.request.call_id, result, reason)
    except decisions.AlreadyDecided as lost:
        return _too_late(card, lost.request)
    except ActionError as refusal:
        return Report(card, Outcome("Not recorded", "bad", str(refusal)))
    return Report(card, Outcome(outcome_of(decided).words, "busy"), is_recorded=True)


def _review_page(request: HttpRequest, chosen: list[Card | None], refusal: Invalid | None = None) -> HttpResponse:
    context = {
        "cards": [card for card in chosen if card and card.can_decide_in_bulk],
        "reports": [report for card in chosen if (report := _unfit(card) if card else _GONE)],
        "refusal": refusal,
        "reason": storable(request.POST.get("reason", "")),
    }
    return render(request, "inbox/bulk_review.html", context, status=refusal.status if refusal else 200)


urlpatterns = [path("bulk/", review, name="bulk"), path("bulk/decision/", decide, name="bulk-decide")]
