"""Explains a mismatch between the API key's workspace and the database's, and lets an admin end it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from dashboard.actions.errors import ActionError
from dashboard.actions.workspace import adopt, confirm_deletion
from dashboard.store.sync import workspace
from dashboard.web.common import roles


@require_http_methods(["GET", "HEAD", "POST"])
def show(request: HttpRequest) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        actor = roles.admin(request, "Only an admin can change the workspace.")
        action = confirm_deletion if "deleted" in request.POST else adopt
        try:
            action(actor, request.POST.get("workspace", ""))
        except ActionError as error:
            refusal = error
    if not (mismatch := workspace.mismatch()):
        return redirect("inbox")
    context = {"mismatch": mismatch, "refusal": refusal, "is_admin": roles.is_admin(request)}
    return render(request, "common/workspace.html", context, status=refusal.status if refusal else 200)


urlpatterns = [path("workspace/", show, name="workspace")]
