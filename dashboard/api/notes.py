from dataclasses import dataclass
from datetime import datetime

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from dashboard.actions import notes
from dashboard.actions.permissions import Permission
from dashboard.actions.remote.steering import find_session
from dashboard.api.common.auth import Bearer, TokenRequest
from dashboard.api.common.inputs import StrictBody
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, respond, shaped
from dashboard.store.models import SessionNote

router = Router(tags=["sessions"])


@dataclass
class Note:
    id: int
    by: str
    text: str
    event_id: str | None
    created_at: datetime


class NewNote(StrictBody):
    text: str
    event_id: str | None = None


@router.get("/sessions/{session_id}/notes", response={200: Page[Note], 404: Problem, 422: Problem})
def list_notes(request: HttpRequest, session_id: str, query: Query[Paging]) -> HttpResponse:
    """Oldest first."""
    rows = SessionNote.objects.filter(session_id=find_session(session_id).id)
    return page_of(rows, "created_at", query, _shape)


@router.post(
    "/sessions/{session_id}/notes",
    auth=Bearer(Permission.ADD_NOTES),
    response={201: Note, 403: Problem, 404: Problem, 409: Problem, 422: Problem},
)
def add_note(request: TokenRequest, session_id: str, body: NewNote) -> HttpResponse:
    """Everyone who opens the session sees it. The agent does not."""
    return respond(_shape(notes.add(request.auth, session_id, body.text, body.event_id or "")), 201)


def _shape(note: SessionNote) -> Note:
    return shaped(Note, note, by=note.author)
