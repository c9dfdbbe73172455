from django import forms
from django.db import connection
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.actions import purges
from dashboard.actions.errors import NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.store.models import AttentionItem, Purge
from dashboard.store.purging.steps import stages
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest

MAX_LISTED = 50


class PurgeForm(ActionForm):
    secrets = forms.Field(widget=forms.MultipleHiddenInput, error_messages={"required": "Choose a credential."})


@require_http_methods(["GET", "HEAD", "POST"])
def confirm(request: PageRequest, session_id: str, event_id: str) -> HttpResponse:
    """`item` in the address chooses that attention item's credential."""
    require(request.user, Permission.PURGE)
    form = PurgeForm(request.POST if request.method == "POST" else None)
    if form.submit(request, lambda data: purges.start(request.actor, session_id, event_id, data["secrets"]).pk):
        return redirect("purges")
    try:
        secrets = purges.secrets_of_event(session_id, event_id)
    except NotFound as error:
        raise Http404(str(error)) from None
    raised = AttentionItem.objects.filter(session_id=session_id, cause__in=list(secrets)).values_list("pk", "cause")
    chosen = request.POST.getlist("secrets") or [name for pk, name in raised if str(pk) == request.GET.get("item")]
    choices = [
        (name, each.kind, len(each.value), name in chosen or len(secrets) == 1) for name, each in secrets.items()
    ]
    context = {"form": form, "choices": choices, "session_id": session_id, "event_id": event_id}
    return render(request, "purges/confirm.html", context, status=form.status)


@require_safe
def listing(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.PURGE)
    steps, latest = stages(), Purge.objects.order_by("-pk")[:MAX_LISTED]
    context = {
        "purges": [(purge, steps.index(purge.stage) + 1 if purge.stage in steps else 1) for purge in latest],
        "steps": len(steps),
        "is_running": any(not purge.finished_at for purge in latest),
        "is_sqlite": connection.vendor == "sqlite",
    }
    return render(request, "purges/list.html", context)
