"""The notes on a session's page, and the form that adds one."""

from collections.abc import Sequence

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from dashboard.actions import notes
from dashboard.actions.permissions import Permission, require
from dashboard.store.models import SessionNote
from dashboard.trace.fields import Json
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.live import swaps


class NoteForm(ActionForm):
    text = forms.CharField(required=False)  # The action says what is wrong with it.
    at_event = forms.BooleanField(required=False)
    event = forms.CharField(required=False)
    """The transcript's selected row."""


def note_swaps(shown: Sequence[SessionNote]) -> list[SafeString]:
    parts = "latest_note", "note_list"
    return [swaps.morph(render_to_string(f"handover/{part}.html", {"notes": shown})) for part in parts]


@require_POST
def add(request: PageRequest, session_id: str) -> HttpResponse:
    require(request.user, Permission.ADD_NOTES)
    form = NoteForm(request.POST)

    def act(data: Json) -> None:
        notes.add(request.actor, session_id, data["text"], data["event"] if data["at_event"] else "")

    if not request.htmx:
        form.press(request, act)
        return redirect("session", session_id)
    context = {"note_form": None if form.submit(request, act) else form, "session_id": session_id}
    html = render_to_string("handover/note_form.html", context, request)
    return HttpResponse([html, *note_swaps(SessionNote.of(session_id))], status=form.status)
