"""The list of rules, with each rule's buttons, the pause, suggestions, a box to try a command, and the deadline."""

from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions import rules
from dashboard.actions.permissions import Permission, may, require
from dashboard.automation.authoring import drafting
from dashboard.automation.authoring.suggesting import suggestions
from dashboard.automation.enforcing import decisions_by_rule
from dashboard.store.models import Policy, Rule, RuleAction
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.rules.forms import DeadlineForm, RuleForm, TryForm, VersionForm

_STRONGEST_FIRST = [RuleAction.DENY.value, RuleAction.ASK.value, RuleAction.ALLOW.value]


@require_safe
def show(request: PageRequest) -> HttpResponse:
    return _render_list(request)


@require_POST
def switch(request: PageRequest, rule_id: int, is_on: bool) -> HttpResponse:
    require(request.user, Permission.CHANGE_RULES)
    VersionForm(request.POST).press(request, lambda data: rules.switch(request.actor, rule_id, data["version"], is_on))
    return redirect("rules")


@require_POST
def delete(request: PageRequest, rule_id: int) -> HttpResponse:
    form, rule = VersionForm(request.POST), Rule.objects.filter(pk=rule_id).first()
    require(request.user, rules.permission_for(rule) if rule else Permission.CHANGE_SESSION_RULES)
    form.press(request, lambda data: rules.delete(request.actor, rule_id, data["version"]), "Rule deleted.")
    return redirect("rules")


@require_POST
def pause(request: PageRequest, is_paused: bool) -> HttpResponse:
    require(request.user, Permission.CHANGE_RULES)
    ActionForm(request.POST).press(request, lambda _: rules.pause(request.actor, is_paused))
    return redirect("rules")


@require_POST
def set_deadline(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.CHANGE_RULES)
    form, done = DeadlineForm(request.POST), "Deadline saved."
    if not form.submit(request, lambda data: rules.set_deadline(request.actor, form.seconds, data["reason"]), done):
        return _render_list(request, form)
    return redirect("rules")


def _render_list(request: PageRequest, refused: DeadlineForm | None = None) -> HttpResponse:
    def can_delete(rule: Rule) -> bool:
        return may(request.user, rules.permission_for(rule))

    policy, decided = Policy.get(), decisions_by_rule()
    ordered = sorted(Rule.objects.order_by("pk"), key=lambda rule: _STRONGEST_FIRST.index(rule.action))
    deadline = DeadlineForm.initial_from(policy)
    form = refused or DeadlineForm(initial=deadline)
    try_form = TryForm(request.GET if "command" in request.GET else None, auto_id="try_%s")
    context = {
        "rules": [
            (rule, _status(rule, policy), decided[rule.pk], list(drafting.warnings(rule)), can_delete(rule))
            for rule in ordered
        ],
        "try_form": try_form,
        "tried": try_form.judgement(),
        "suggestions": [(each, urlencode(_filled(each.draft))) for each in suggestions()],
        "policy": policy,
        "deadline": deadline,
        "deadline_form": form,
        "can_change": may(request.user, Permission.CHANGE_RULES),
    }
    return render(request, "rules/list.html", context, status=form.status)


def _filled(draft: rules.Draft) -> dict[str, str]:
    return {name: value for name, value in RuleForm.initial_from(draft).items() if value}


def _status(rule: Rule, policy: Policy) -> str:
    if rule.expires_at and rule.expires_at <= timezone.now():
        return "Ended"
    if not rule.is_on:
        return "Off"
    if rule.is_suspended:
        return "Suspended"
    return "Paused" if policy.is_paused and rule.action == RuleAction.ALLOW else "On"
