"""Explains a mismatch between the API key's workspace and the database's, and lets an admin end it."""

from collections.abc import Callable

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions.permissions import Permission, may, require
from dashboard.actions.workspace import adopt, confirm_deletion
from dashboard.store.audit import Actor
from dashboard.store.sync import workspace
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest


class WorkspaceForm(ActionForm):
    workspace = forms.CharField(required=False)
    """The key's workspace, as the page showed it. Empty if the API does not name it."""


@require_safe
def show(request: PageRequest) -> HttpResponse:
    if not (mismatch := workspace.mismatch()):
        return redirect("inbox")
    context = {"mismatch": mismatch, "can_change": may(request.user, Permission.CHANGE_WORKSPACE)}
    return render(request, "common/workspace.html", context)


@require_POST
def resolve(request: PageRequest, action: Callable[[Actor, str], None]) -> HttpResponse:
    require(request.user, Permission.CHANGE_WORKSPACE)
    is_done = WorkspaceForm(request.POST).press(request, lambda data: action(request.actor, data["workspace"]))
    return redirect("inbox" if is_done else "workspace")


urlpatterns = [
    path("workspace/", show, name="workspace"),
    path("workspace/adopt/", resolve, {"action": adopt}, name="adopt_workspace"),
    path("workspace/confirm-deletion/", resolve, {"action": confirm_deletion}, name="confirm_deletion"),
]
