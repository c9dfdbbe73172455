"""One view for each control in a row, and the page of thresholds."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import chain

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.actions import attention
from dashboard.actions.errors import Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import remedies
from dashboard.store.models import AttentionSettings
from dashboard.trace.fields import Json
from dashboard.web.attention.forms import BudgetForm, ItemsForm, NoteForm, ThresholdsForm
from dashboard.web.common.request import PageRequest
from dashboard.web.text.escaping import spell_out

MAX_NAMES = 3

Outcome = tuple[str, bool]
"""What to tell the person, and whether it worked for every item."""


@require_POST
def acknowledge(request: PageRequest, snooze: timedelta | None = None) -> HttpResponse:
    def act(data: Json) -> Outcome:
        ids, until = data["items"], timezone.now() + snooze if snooze else None
        done = attention.acknowledge(request.actor, ids, data["note"], until)
        verb = "Snoozed" if snooze else "Acknowledged"
        return f"{verb}." if done == len(ids) else f"{verb} {done} of {len(ids)}. The rest were handled before.", True

    return _submit(request, NoteForm(request.POST), act)


@require_POST
def interrupt(request: PageRequest) -> HttpResponse:
    return _steer(request, remedies.interrupt, "Interrupt sent")


@require_POST
def retry(request: PageRequest) -> HttpResponse:
    return _steer(request, remedies.retry, "Retry sent")


@require_POST
def remove_budget(request: PageRequest) -> HttpResponse:
    return _steer(request, partial(remedies.raise_budget, cents=None), "Budget removed")


@require_POST
def raise_budget(request: PageRequest) -> HttpResponse:
    def act(data: Json) -> Outcome:
        report = remedies.raise_budget(request.actor, data["items"], data["budget"], key=data["key"])
        return _outcome("Budget raised", report)

    return _submit(request, BudgetForm(request.POST), act)


@require_http_methods(["GET", "HEAD", "POST"])
def thresholds(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.CHANGE_THRESHOLDS)
    form = ThresholdsForm(request.POST) if request.method == "POST" else ThresholdsForm.showing(AttentionSettings.get())
    if form.submit(request, lambda _: attention.change_settings(request.actor, form.changes), "Thresholds saved."):
        return redirect("thresholds")
    return render(request, "attention/thresholds.html", {"form": form}, status=form.status)


def _steer(request: PageRequest, send: Callable[..., remedies.Report], done: str) -> HttpResponse:
    form = ItemsForm(request.POST)
    return _submit(request, form, lambda data: _outcome(done, send(request.actor, data["items"], key=data["key"])))


def _outcome(done: str, report: remedies.Report) -> Outcome:
    """Raises if it worked for none, so that the form keeps what was typed."""
    if not report.failed:
        return f"{done}." if report.done == 1 else f"{done} for all {report.done}.", True
    total = report.done + sum(map(len, report.failed.values()))
    problems = " ".join(f"{_listed(names)}: {why}" if total > 1 else why for why, names in report.failed.items())
    if not report.done:
        raise Conflict(problems)
    return f"{done} for {report.done} of {total}. {problems}", False


def _listed(names: list[str]) -> str:
    listed = ", ".join(f"“{spell_out(name)}”" for name in names[:MAX_NAMES])
    return f"{listed} and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else listed


def _submit(request: PageRequest, form: ItemsForm, act: Callable[[Json], Outcome]) -> HttpResponse:
    """A problem stays in the row. It is a message too, since the row may be gone."""
    if form.submit(request, act):
        text, is_complete = form.outcome
    else:
        text, is_complete = " ".join(map(str, chain(*form.errors.values()))), False
    messages.add_message(request, messages.SUCCESS if is_complete else messages.ERROR, text)
    if not request.htmx:
        return redirect("inbox")
    return render(request, "attention/reply.html", {"problem": "" if is_complete else text}, status=form.status)
