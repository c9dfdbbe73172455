"""One view for each control on a session's page."""

from collections.abc import Callable
from itertools import chain

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from dashboard.actions.remote import steering
from dashboard.trace.fields import Json
from dashboard.web.common.forms import ActionForm, IdempotentActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.steering import composer
from dashboard.web.steering.forms import BudgetForm, MessageForm

_RUNS_NOT_STOPPED = "Interrupt sent, but open workflow runs go on."


@require_POST
def send_message(request: PageRequest, session_id: str, interrupting: bool = False) -> HttpResponse:
    form = MessageForm(request.POST)

    def send(data: Json) -> str:
        text, key = data["text"], data["key"]
        open_runs = steering.send_message(request.actor, session_id, text, key=key, interrupting=interrupting)
        return _RUNS_NOT_STOPPED if open_runs and interrupting else ""  # A sent message shows in the transcript.

    response = _submit(request, session_id, form, send, action=reverse("send_message", args=[session_id]))
    return response if form.errors else trigger_client_event(response, "message-sent")


@require_POST
def interrupt(request: PageRequest, session_id: str, thread_id: str = "") -> HttpResponse:
    def send(data: Json) -> str:
        if steering.interrupt(request.actor, session_id, thread_id, key=data["key"]) and not thread_id:
            return _RUNS_NOT_STOPPED
        return "Interrupt sent. A tool that is running may finish first."

    return _submit(request, session_id, IdempotentActionForm(request.POST), send)


@require_POST
def change_budget(request: PageRequest, session_id: str) -> HttpResponse:
    def change(data: Json) -> str:
        steering.change_budget(request.actor, session_id, data["budget"], key=data["key"])
        return "Budget changed."

    return _submit(request, session_id, BudgetForm(request.POST), change)


@require_POST
def archive(request: PageRequest, session_id: str, thread_id: str | None = None) -> HttpResponse:
    def send(data: Json) -> str:
        if thread_id is None:
            steering.archive_session(request.actor, session_id, key=data["key"])
            return "Session archived."
        steering.archive_thread(request.actor, session_id, thread_id, key=data["key"])
        return "Thread archived."

    return _submit(request, session_id, IdempotentActionForm(request.POST), send)


def _submit(
    request: PageRequest, session_id: str, form: ActionForm, act: Callable[[Json], str], action: str = ""
) -> HttpResponse:
    """`act` returns what to tell the person. The reply replaces the form."""
    if form.submit(request, act):
        messages.success(request, form.outcome)
        form = type(form)()
    if request.htmx:
        context = {"form": form, "action": action or request.get_full_path()}
        return render(request, "steering/form.html", context, status=form.status)
    if form.errors:
        problem = " ".join(map(str, chain(*form.errors.values())))
        composer.keep_unsent(request, session_id, request.POST.get("text", ""), problem)
    return redirect("session", session_id)
