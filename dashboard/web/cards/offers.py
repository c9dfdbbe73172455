"""The part of a card's More dialog that offers rules. It is drawn only when someone opens the dialog."""

from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone

from dashboard.actions.errors import Invalid
from dashboard.actions.permissions import Permission, may
from dashboard.automation.authoring import offers
from dashboard.automation.authoring.offers import Scope
from dashboard.store.models import Policy, Rule, ToolRequest, User
from dashboard.store.sessions.context import context_of
from dashboard.store.sessions.freezes import Freezes
from dashboard.store.sessions.scope import environments_in_use
from dashboard.web.cards.forms import AllowForm

MAX_LISTED_CALLS = 5

_SCOPE_LABELS = {
    Scope.SESSION: "for this session",
    Scope.AGENT: "for this agent",
    Scope.ENVIRONMENT: "in this environment",
    Scope.ALWAYS: "always",
}


def scopes_for(user: User, call: ToolRequest) -> dict[Scope, str]:
    if not may(user, Permission.CHANGE_RULES):
        return {Scope.SESSION: _SCOPE_LABELS[Scope.SESSION]}
    applies = {
        Scope.AGENT: bool(call.agent_name),
        Scope.ENVIRONMENT: bool(context_of(call.session_id).environment_id) and len(environments_in_use()) > 1,
    }
    return {scope: label for scope, label in _SCOPE_LABELS.items() if applies.get(scope, True)}


def render_offer(request: HttpRequest, call: ToolRequest, scopes: dict[Scope, str], scope: Scope) -> str:
    context: dict[str, Any] = {"call": call, "scopes": scopes, "scope": scope, "scope_label": scopes[scope]}
    rules = list(Rule.objects.enabled(timezone.now()))
    try:
        drafts = offers.drafts_for(call, rules, scope)
    except (offers.NoRuleHelps, Invalid) as obstacle:
        context["obstacle"] = str(obstacle)
    else:
        added = [draft.checked() for draft in drafts]
        effect = offers.effect_of(added, rules, call, scope)
        listed = {"Denied by a person": effect.denied, "Waiting now, and approved at once": effect.waiting}
        context |= {
            "rules": added,
            "shown": AllowForm.sign(drafts),
            "effect": effect,
            "listed": [(heading, calls) for heading, calls in listed.items() if calls],
            "is_paused": Policy.get().is_paused,
            "is_frozen": Freezes().cover(call),
            "max_listed": MAX_LISTED_CALLS,
        }
    return render_to_string("cards/offer.html", context, request)
