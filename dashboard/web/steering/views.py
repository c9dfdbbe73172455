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
from dashboard.store.audit import Actor
from dashboard.web.common.forms import ActionForm, IdempotentActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.steering import composer
from dashboard.web.steering.forms import BudgetForm, MessageForm

_RUNS_NOT_STOPPED = "Interrupt sent, but open workflow runs go on."


@require_POST
def send_message(request: PageRequest, session_id: str, interrupting: bool = False) -> HttpResponse:
    form = MessageForm(request.POST)

    def send(actor: Actor, key: str) -> str:
        text = form.cleaned_data["text"]
        open_runs = steering.send_message(actor, session_id, text, key=key, interrupting=interrupting)
        return _RUNS_NOT_STOPPED if open_runs and interrupting else ""  # A sent message shows in the transcript.

    response = _submit(request, session_id, form, send, action=reverse("send_message", args=[session_id]))
    return response if form.errors else trigger_client_event(response, "message-sent")


@require_POST
def interrupt(request: PageRequest, session_id: str, thread_id: str = "") -> HttpResponse:
    def send(actor: Actor, key: str) -> str:
        if steering.interrupt(actor, session_id, thread_id, key=key) and not thread_id:
            return _RUNS_NOT_STOPPED
        return "Interrupt sent. A tool that is running may finish first."

    return _submit(request, session_id, IdempotentActionForm(request.POST), send)


@require_POST
def change_budget(request: PageRequest, session_id: str) -> HttpResponse:
    form = BudgetForm(request.POST)

    def change(actor: Actor, key: str) -> str:
        steering.change_budget(actor, session_id, form.cleaned_data["budget"], key=key)
        return "Budget changed."

    return _submit(request, session_id, form, change)


@require_POST
def archive_session(request: PageRequest, session_id: str) -> HttpResponse:
    def archive(actor: Actor, key: str) -> str:
        steering.archive_session(actor, session_id, key=key)
        return "Session archived."

    return _submit(request, session_id, IdempotentActionForm(request.POST), archive)


@require_POST
def archive_thread(request: PageRequest, session_id: str, thread_id: str) -> HttpResponse:
    def archive(actor: Actor, key: str) -> str:
        steering.archive_thread(actor, session_id, thread_id, key=key)
        return "Thread archived."

    return _submit(request, session_id, IdempotentActionForm(request.POST), archive)


def _submit(
    request: PageRequest, session_id: str, form: ActionForm, act: Callable[[Actor, str], str], action: str = ""
) -> HttpResponse:
    """`act` takes the actor and the key, and returns what to tell the person. The reply replaces the form."""
    if form.submit(request, lambda: act(Actor.person(request.user), form.cleaned_data["key"])):
        messages.success(request, form.outcome)
        form = type(form)()
    if request.htmx:
        context = {"form": form, "action": action or request.get_full_path()}
        return render(request, "steering/form.html", context, status=form.status)
    if form.errors:
        problem = " ".join(map(str, chain(*form.errors.values())))
        composer.keep_unsent(request, session_id, request.POST.get("text", ""), problem)
    return redirect("session", session_id)
