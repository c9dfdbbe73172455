from django.shortcuts import get_object_or_404

from dashboard.store.models import Session


def session_or_404(session_id: str) -> Session:
    """Without `raw`, which holds every agent's prompt and tools."""
    return get_object_or_404(Session.objects.defer("raw"), pk=session_id)
