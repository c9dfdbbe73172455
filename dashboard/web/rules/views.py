"""The list of rules with the pause switch and the deadline, and the form that tests a rule before it saves it."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from dashboard.actions import rules
from dashboard.actions.errors import ActionError
from dashboard.rules import drafting
from dashboard.rules.backtest import MAX_REQUESTS, backtest
from dashboard.rules.enforcing import decisions_by_rule
from dashboard.store.audit import Actor
from dashboard.store.models import Policy, Rule, RuleAction, Session, ToolRequest
from dashboard.trace.fields import storable
from dashboard.trace.requests import Kind
from dashboard.web.common import roles
from dashboard.web.rules.forms import DeadlineForm, RuleForm, fingerprint

_STRONGEST_FIRST = [RuleAction.DENY.value, RuleAction.ASK.value, RuleAction.ALLOW.value]


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    return _list(request)


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    actor = _admin(request)
    if request.method == "POST":
        return _test_or_save(request, lambda draft: rules.create(actor, draft))
    if "call" not in request.GET:
        return _form(request, RuleForm.of(rules.Draft(action=RuleAction.ASK.value)))
    session_id, call_id = (storable(request.GET.get(name, "")) for name in ("session", "call"))
    source = get_object_or_404(ToolRequest, session_id=session_id, call_id=call_id, kind=Kind.CONFIRMATION)
    draft, left_out = drafting.draft_from(source)
    return _form(request, RuleForm.of(draft), source=source, left_out=left_out)


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, rule_id: int) -> HttpResponse:
    actor = _admin(request)
    if request.method == "POST":
        version = _version(request)
        stored = Rule.objects.filter(pk=rule_id).first()
        return _test_or_save(request, lambda draft: rules.change(actor, rule_id, version, draft), stored, version)
    stored = get_object_or_404(Rule, pk=rule_id)
    return _form(request, RuleForm.of(stored), stored=stored, version=stored.version)


@require_POST
def switch(request: HttpRequest, rule_id: int) -> HttpResponse:
    return _act(request, lambda by: rules.switch(by, rule_id, _version(request), request.POST.get("to") == "on"))


@require_POST
def delete(request: HttpRequest, rule_id: int) -> HttpResponse:
    return _act(request, lambda by: rules.delete(by, rule_id, _version(request)))


@require_POST
def pause(request: HttpRequest, is_paused: bool) -> HttpResponse:
    return _act(request, lambda by: rules.pause(by, is_paused))


@require_POST
def deadline(request: HttpRequest) -> HttpResponse:
    form = DeadlineForm.posted(request.POST)
    return _act(request, lambda by: rules.set_deadline(by, form.seconds(), form.reason), form)


def _admin(request: HttpRequest) -> Actor:
    return roles.admin(request, "Your role can read the rules, but only admins can change them.")


def _version(request: HttpRequest) -> int:
    try:
        return int(request.POST.get("version", ""))
    except ValueError:
        raise BadRequest from None


def _act(request: HttpRequest, action: Callable[[Actor], None], typed: DeadlineForm | None = None) -> HttpResponse:
    try:
        action(_admin(request))
    except ActionError as refusal:
        return _list(request, refusal, typed)
    return redirect("rules")


def _list(request: HttpRequest, refusal: ActionError | None = None, typed: DeadlineForm | None = None) -> HttpResponse:
    policy, decided = Policy.get(), decisions_by_rule()
    ordered = sorted(Rule.objects.order_by("pk"), key=lambda rule: _STRONGEST_FIRST.index(rule.action))
    context = {
        "rules": [(rule, _standing(rule, policy), decided[rule.pk], list(drafting.warnings(rule))) for rule in ordered],
        "policy": policy,
        "deadline": DeadlineForm.of(policy),
        "deadline_form": typed or DeadlineForm.of(policy),
        "can_change": roles.is_admin(request),
        "refusal": refusal,
    }
    return render(request, "rules/list.html", context, status=refusal.status if refusal else 200)


def _standing(rule: Rule, policy: Policy) -> str:
    if rule.expires_at and rule.expires_at <= timezone.now():
        return "Ended"
    if not rule.is_on:
        return "Off"
    if rule.is_suspended:
        return "Suspended"
    return "Paused" if policy.is_paused else "On"


def _test_or_save(
    request: HttpRequest, save: Callable[[rules.Draft], Rule], stored: Rule | None = None, version: int | None = None
) -> HttpResponse:
    form, wants_to_save = RuleForm.posted(request.POST), "save" in request.POST
    try:
        draft = form.draft()
        rule = draft.checked()
        if wants_to_save and request.POST["save"] == fingerprint(rule):
            save(draft)
            return redirect("rules")
    except ActionError as refusal:
        return _form(request, form, refusal, stored=stored, version=version)
    warnings = list(drafting.warnings(rule))
    if rule.session_id and not Session.objects.filter(pk=rule.session_id).exists():
        warnings.append("No stored session has this id.")
    return _form(
        request,
        form,
        stored=stored,
        version=version,
        rule=rule,
        fingerprint=fingerprint(rule),
        test=backtest(rule, stored.pk if stored else None),
        warnings=warnings,
        was_changed=wants_to_save,
        is_paused=Policy.get().is_paused,
    )


def _form(request: HttpRequest, form: RuleForm, refusal: ActionError | None = None, **context: Any) -> HttpResponse:
    context |= {"form": form, "refusal": refusal, "actions": RuleAction.choices, "max_requests": MAX_REQUESTS}
    return render(request, "rules/form.html", context, status=refusal.status if refusal else 200)


urlpatterns = [
    path("rules/", show, name="rules"),
    path("rules/new/", new, name="new_rule"),
    path("rules/pause/", pause, {"is_paused": True}, name="pause_rules"),
    path("rules/resume/", pause, {"is_paused": False}, name="resume_rules"),
    path("rules/deadline/", deadline, name="deadline"),
    path("rules/<int:rule_id>/", edit, name="edit_rule"),
    path("rules/<int:rule_id>/switch/", switch, name="switch_rule"),
    path("rules/<int:rule_id>/delete/", delete, name="delete_rule"),
]
