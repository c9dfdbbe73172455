"""The context of steering/panel.html, which a session's page includes."""

from typing import Any

from django.http import HttpRequest

from dashboard.trace.fields import storable
from dashboard.web.common.participants import Participants
from dashboard.web.steering.controls import Controls
from dashboard.web.steering.forms import BudgetForm, MessageForm


def context_of(request: HttpRequest, participants: Participants) -> dict[str, Any]:
    controls = Controls.of(participants.session)
    unsent = request.session.pop(f"unsent:{participants.session.id}", {})
    return {
        "controls": controls,
        "threads": controls.thread_rows(participants, participants.threads),
        "message_form": MessageForm(initial=unsent),
        "budget_form": BudgetForm(),
        "problem": unsent.get("problem"),
    }


def keep_unsent(request: HttpRequest, session_id: str, text: str, problem: str) -> None:
    """The session's page shows the problem when it is next opened, with the text in its composer."""
    request.session[f"unsent:{session_id}"] = {"problem": problem, "text": storable(text)}
