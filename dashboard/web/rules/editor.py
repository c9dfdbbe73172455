"""The page for a new or an existing rule. A rule is saved only after its test on stored requests has been shown."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.actions import rules
from dashboard.actions.errors import Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.automation.authoring import drafting
from dashboard.automation.authoring.backtest import MAX_REQUESTS, backtest, warnings
from dashboard.store.models import Policy, Rule, ToolRequest
from dashboard.trace.fields import Json
from dashboard.trace.requests import Kind
from dashboard.web.common.request import PageRequest, in_readers_zone
from dashboard.web.rules.forms import RuleForm


@require_http_methods(["GET", "HEAD", "POST"])
@in_readers_zone
def edit(request: PageRequest, rule_id: int | None = None) -> HttpResponse:
    """A POST tests the rule, and changes nothing."""
    require(request.user, Permission.CHANGE_RULES)
    if request.method == "POST":
        form = RuleForm(request.POST.dict() | {"key": ""})  # Without its key, a repeat is validated and tested again.
        form.submit(request, lambda _: None)
    elif rule_id is not None:
        stored = get_object_or_404(Rule, pk=rule_id)
        form = RuleForm(initial=RuleForm.initial_from(stored) | {"version": stored.version})
    elif "call" in request.GET:
        draft, _ = drafting.draft_from(get_object_or_404(_source_calls(request)))
        form = RuleForm(initial=RuleForm.initial_from(draft))
    else:
        form = RuleForm(initial=request.GET.dict())  # A suggestion links here with its values.
    return _render(request, form, rule_id)


@require_POST
@in_readers_zone
def save(request: PageRequest, rule_id: int | None = None) -> HttpResponse:
    require(request.user, Permission.CHANGE_RULES)
    form = RuleForm(request.POST)

    def act(data: Json) -> None:
        if not form.was_tested:
            raise Conflict("The form changed after its test, so nothing was saved. This is the new result.")
        if rule_id is None:
            rules.create(request.actor, form.draft)
        else:
            rules.change(request.actor, rule_id, data["version"] or 0, form.draft)

    if not form.submit(request, act, "Rule saved."):
        return _render(request, form, rule_id)
    return redirect("rules")


def _source_calls(request: PageRequest) -> QuerySet[ToolRequest]:
    """The call that "Make a rule from this" names in the address, or none."""
    session_id, call_id = request.GET.get("session", ""), request.GET.get("call", "")
    return ToolRequest.objects.filter(session_id=session_id, call_id=call_id, kind=Kind.CONFIRMATION)


def _render(request: PageRequest, form: RuleForm, rule_id: int | None) -> HttpResponse:
    stored = None if rule_id is None else Rule.objects.filter(pk=rule_id).first()
    source = _source_calls(request).first()
    is_outdated = form.is_bound and stored and stored.version != form.cleaned_data.get("version")
    context: dict[str, Any] = {
        "form": form,
        "address": reverse("new_rule") if rule_id is None else reverse("edit_rule", args=[rule_id]),
        "is_new": rule_id is None,
        "stored": stored,
        "is_outdated": is_outdated,
        "source": source,
        "left_out": source and drafting.draft_from(source)[1],
    }
    if form.rule and not is_outdated:
        context |= _test(form.rule, rule_id)
    response = render(request, "rules/form.html", context, status=form.status)
    response["Form-Preview"] = "true"  # Nothing was saved, so the browser keeps its draft.
    if form.rule:
        response["HX-Reswap"] = "morph show:#outcome:top"
    return response


def _test(rule: Rule, replacing: int | None) -> dict[str, Any]:
    return {
        "rule": rule,
        "test": backtest(rule, replacing),
        "warnings": warnings(rule),
        "max_requests": MAX_REQUESTS,
        "is_paused": Policy.get().is_paused,
    }
