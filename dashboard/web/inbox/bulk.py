"""Approves or denies several requests that someone ticked, after showing each of them in full."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions import approvals, decisions
from dashboard.actions.errors import ActionError
from dashboard.actions.permissions import Permission, require
from dashboard.store.audit import Actor
from dashboard.store.long_json import defer_long
from dashboard.store.models import ToolRequest
from dashboard.trace.secrets import mask
from dashboard.web.cards.cards import Card, cards_of
from dashboard.web.cards.outcomes import Outcome
from dashboard.web.common.request import PageRequest
from dashboard.web.inbox.forms import MAX_AT_ONCE, BulkDecisionForm, InboxFilterForm, TickedForm
from dashboard.web.inbox.listing import Listing
from dashboard.web.text.tool_input import summarize_input


@dataclass(frozen=True)
class Report:
    """What became of one ticked request. It keeps no card, whose input can be long."""

    link: str
    """Empty if the request is no longer stored."""
    outcome: Outcome
    is_recorded: bool

    @classmethod
    def of(cls, card: Card | None, outcome: Outcome, *, is_recorded: bool = False) -> "Report":
        return cls(_link_to(card) if card else "", outcome, is_recorded)


def _link_to(card: Card) -> str:
    summary = summarize_input(mask(card.request.input))
    return render_to_string("inbox/bulk_link.html", {"card": card, "summary": summary})


@require_safe
def review(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.DECIDE)
    form = TickedForm(request.GET)
    return _review_page(request, form, 200 if form.is_valid() else 422)


@require_safe
def review_matching(request: PageRequest) -> HttpResponse:
    """Leads to an address that names each request, so that a reload adds none."""
    require(request.user, Permission.DECIDE)
    form = InboxFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "inbox/bad_address.html", {"problem": form.problem}, status=400)
    listing = Listing.read(form)
    fingerprint = request.GET.get("identical")
    pks = [call.pk for call in listing.pending if fingerprint in (None, call.fingerprint)]
    if not pks:
        messages.info(request, "Those calls no longer wait.")
        return redirect(listing.url())
    if len(pks) > MAX_AT_ONCE:
        messages.info(
            request, f"{len(pks):,} calls match. These are the oldest {MAX_AT_ONCE}, the limit for one review."
        )
    return redirect(reverse("bulk", query={"request": pks[:MAX_AT_ONCE]}))


@require_POST
def decide(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.DECIDE)
    form = BulkDecisionForm(request.POST)
    if not form.submit(request, lambda _: _decide_each(request.actor, form)):
        return _review_page(request, form, form.status)
    for refusal in form.outcome:
        messages.error(request, refusal)
    return redirect(reverse("bulk-result", query={name: request.POST.getlist(name) for name in ("result", "request")}))


@require_safe
def show_result(request: PageRequest) -> HttpResponse:
    """Reads each outcome from the database, so that a reload also shows a delivery that has failed since."""
    require(request.user, Permission.DECIDE)
    form = BulkDecisionForm(request.GET)
    if not form.is_valid():
        return _review_page(request, form, 422)
    result = form.cleaned_data["result"]
    reports = [_report(card, request.user.get_username(), result) for card in _ticked_cards(form)]
    context = {"reports": reports, "recorded": sum(report.is_recorded for report in reports), "result": result}
    return render(request, "inbox/bulk_result.html", context)


def _review_page(request: PageRequest, form: TickedForm, status: int) -> HttpResponse:
    cards, left_out = [], []
    for card in _ticked_cards(form):
        if card and card.can_decide_in_bulk:
            cards.append(card)
        else:
            left_out.append(Report.of(card, _why_left_out(card, request.user.get_username())))
    return render(request, "inbox/bulk_review.html", {"form": form, "cards": cards, "reports": left_out}, status=status)


def _ticked_cards(form: TickedForm) -> Iterator[Card | None]:
    """Oldest first, then a None for each request that is not stored."""
    ticked = form.cleaned_data.get("request", [])
    requests = list(defer_long(ToolRequest.objects.known().filter(pk__in=ticked).order_by("opened_at", "pk")))
    yield from map(Card.opened, cards_of(requests, can_decide=False))
    yield from [None] * (len(ticked) - len(requests))


def _decide_each(actor: Actor, form: BulkDecisionForm) -> list[str]:
    """Returns the refusals that the result page cannot read from the database."""
    result, reason = form.cleaned_data["result"], form.cleaned_data["reason"]
    refusals = set()
    for card in _ticked_cards(form):
        if card and card.can_decide_in_bulk:
            try:
                decisions.decide(actor, card.session.id, card.request.call_id, result, reason, is_single=False)
            except (decisions.AlreadyDecided, decisions.Held, approvals.AlreadyApproved):
                continue
            except ActionError as refusal:
                refusals.add(str(refusal))
    return sorted(refusals)


def _report(card: Card | None, username: str, result: str) -> Report:
    if card and _is_decided_by(card, username) and card.request.result == result:
        return Report.of(card, card.outcome, is_recorded=True)
    if card and result == "allow" and card.is_pending and username in card.request.approved_by:
        words = f"Your approval is recorded. It needs {card.missing_approvals} more"
        return Report.of(card, Outcome(words, "waiting"), is_recorded=True)
    if card and card.can_decide_in_bulk:
        return Report.of(card, Outcome("Still waits in the inbox", "bad", card.request.problem))
    return Report.of(card, _why_left_out(card, username))


def _why_left_out(card: Card | None, username: str) -> Outcome:
    if card is None:
        return Outcome("Left out: this request is no longer stored", "quiet")
    if card.request.is_held:
        return Outcome(f"Left out: {card.request.held_by} holds it", "waiting", card.request.hold_note)
    if card.is_pending:
        why = "it needs a typed result" if card.wants_result else "its input is too large to show in a list"
        return Outcome(f"Left out: {why}", "waiting")
    if _is_decided_by(card, username):
        why = "you have already decided it"
    else:
        why = "someone was quicker" if card.request.decided_by else "it no longer waits"
    return Outcome(f"Left out: {why}", "waiting", f"{card.outcome.words}. {card.outcome.detail}".strip())


def _is_decided_by(card: Card, username: str) -> bool:
    return card.request.decided_by == {"type": "user", "name": username} or username in card.request.approved_by
