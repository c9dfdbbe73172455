"""The page that freezes, shows what each freeze could not stop, and lifts one."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from dashboard.actions import freezes
from dashboard.actions.permissions import Permission, require
from dashboard.store.audit import Actor
from dashboard.store.models import Session, Thread
from dashboard.store.sessions.freezes import Freezes, Progress
from dashboard.store.sessions.scope import environment_names, environments_in_use
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.text.escaping import spell_out

_EVERYTHING = "everything"


def _subjects() -> list[tuple[str, Any]]:
    """Each value is an argument of `freezes.create`, a colon and its value."""
    sessions = Session.objects.filter(imported=False)
    agents = sessions.values_list("agent_name", flat=True).union(Thread.objects.values_list("agent_name", flat=True))
    environments = environment_names(environments_in_use())
    groups = {
        "One agent": [(f"agent:{name}", spell_out(name)) for name in sorted(agents) if name],
        "One environment": [(f"environment_id:{pk}", spell_out(name)) for pk, name in environments.items()],
    }
    return [(_EVERYTHING, "Everything"), *((label, choices) for label, choices in groups.items() if choices)]


class FreezeForm(ActionForm):
    subject = forms.ChoiceField(label="What to freeze", choices=_subjects)
    reason = forms.CharField(
        help_text="Everyone sees it on every page.", widget=forms.TextInput({"autocomplete": "off"})
    )

    def act(self, actor: Actor) -> None:
        kind, _, value = self.cleaned_data["subject"].partition(":")
        freezes.create(actor, self.cleaned_data["reason"], **({} if kind == _EVERYTHING else {kind: value}))


@require_safe
@vary_on_headers("HX-Request")
def show(request: PageRequest) -> HttpResponse:
    return _render(request, FreezeForm(), "freeze_list" if request.htmx else "freezes")


@require_POST
def create(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.FREEZE)
    form = FreezeForm(request.POST)
    if form.submit(request, lambda _: form.act(request.actor)):
        return redirect("freezes")
    return _render(request, form, "freezes")


@require_POST
def lift(request: PageRequest, freeze_id: int) -> HttpResponse:
    require(request.user, Permission.FREEZE)
    done = "The freeze is lifted. An interrupted session goes on when it gets a message."
    ActionForm(request.POST).press(request, lambda _: freezes.lift(request.actor, freeze_id), done)
    return redirect("freezes")


def _render(request: PageRequest, form: FreezeForm, template: str) -> HttpResponse:
    context = {"form": form, "in_force": [Progress.of(freeze) for freeze in Freezes().all]}
    return render(request, f"handover/{template}.html", context, status=form.status)
