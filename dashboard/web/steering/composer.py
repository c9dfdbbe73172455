"""What a session's page needs to draw the forms that steer it, with any message that could not be sent."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.actions import writes
from dashboard.actions.errors import ActionError
from dashboard.trace.fields import storable
from dashboard.web.common.participants import Participants
from dashboard.web.steering.controls import Controls

FORMS = ("composer", "budget", "manage")


def context_of(request: HttpRequest, participants: Participants) -> dict[str, Any]:
    controls = Controls.of(participants.session)
    return {
        "parts": controls.patches(),
        "threads": controls.of_threads(participants, participants.threads),
        "keys": {form: writes.new_key() for form in FORMS},
        "unsent": request.session.pop(f"unsent:{participants.session.id}", {}),
    }


def back_to_session(request: HttpRequest, session_id: str, problem: ActionError, text: str) -> HttpResponse:
    """The session's page then shows the problem, with the text in its composer."""
    request.session[f"unsent:{session_id}"] = {"problem": str(problem), "text": storable(text)}
    return redirect("session", session_id)
