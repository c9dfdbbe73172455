from django.http import Http404

from dashboard.store.models import Session
from dashboard.store.sessions.listing import by_id


def session_or_404(session_id: str) -> Session:
    if session := by_id([session_id]).get(session_id):
        return session
    raise Http404
