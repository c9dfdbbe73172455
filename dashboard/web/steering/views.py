"""The forms on a session's page that steer it."""

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from dashboard.actions import steering, writes
from dashboard.actions.errors import ActionError, Invalid
from dashboard.store.audit import Actor
from dashboard.web.common import roles
from dashboard.web.common.lookup import session_or_404
from dashboard.web.live.patches import Patch, patch_response, wants_patches
from dashboard.web.steering import typed
from dashboard.web.steering.composer import FORMS, back_to_session

_RUNS_NOT_STOPPED = "Interrupt sent, but open workflow runs go on."


@require_POST
def steer(request: HttpRequest, session_id: str) -> HttpResponse:
    actor = roles.approver(request, "Your role can read sessions, but not steer them.")
    session_or_404(session_id)
    try:
        done = _act(actor, session_id, request.POST)
    except ActionError as refusal:
        if wants_patches(request):
            return patch_response(_outcome(request, str(refusal)), status=refusal.status)
        return back_to_session(request, session_id, refusal, request.POST.get("text", ""))
    return patch_response(_outcome(request), done) if wants_patches(request) else redirect("session", session_id)


def _act(actor: Actor, session_id: str, form: QueryDict) -> str:
    """Does what the pressed button asks, and returns what to say of it."""
    key, text, pressed = form.get("key", ""), typed.lines_of(form.get("text", "")), form.get("do", "")
    match pressed.partition(":"):
        case "message" | "redirect" as verb, "", "":
            open_runs = steering.send_message(actor, session_id, text, key=key, interrupting=verb == "redirect")
            return _RUNS_NOT_STOPPED if open_runs and verb == "redirect" else ""  # A sent message has its own row.
        case "interrupt", _, thread_id:
            if steering.interrupt(actor, session_id, thread_id, key=key) and not thread_id:
                return _RUNS_NOT_STOPPED
            return "Interrupt sent. A tool that is running may finish first."
        case "budget", "", "":
            steering.change_budget(actor, session_id, typed.cents_of(form.get("budget", "")), key=key)
            return "Budget changed."
        case "archive", "", "":
            steering.archive_session(actor, session_id, key=key)
            return "Session archived."
        case "archive", _, thread_id:
            steering.archive_thread(actor, session_id, thread_id, key=key)
            return "Thread archived."
    raise Invalid("Nothing was sent. Reload the page and try again.")


def _outcome(request: HttpRequest, problem: str = "") -> list[Patch]:
    """The form's problem, if any, and a new key, so that its next use is a new write."""
    form = next((form for form in FORMS if form == request.POST.get("form")), "composer")
    place = "composer" if form == "composer" else "manage"
    return [
        Patch.render(f"{form}-key", "steering/key.html", {"form": form, "key": writes.new_key()}),
        Patch.render(f"{place}-problem", "steering/problem.html", {"place": place, "problem": problem}),
    ]


urlpatterns = [path("sessions/<id:session_id>/steer/", steer, name="steer")]
