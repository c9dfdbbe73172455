"""One event in full: its raw JSON, and that of the other events of its call."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.web.common.lookup import session_or_404
from dashboard.web.text.escaping import as_json
from dashboard.web.text.highlight import highlight


@require_safe
def show(request: HttpRequest, session_id: str, event_id: str) -> HttpResponse:
    session = session_or_404(session_id)
    copies = sorted(session.events.filter(event_id=event_id), key=lambda event: event.is_copy)
    if not copies:
        raise Http404

    event = copies[0]
    related = session.events.filter(call_id=event.call_id, is_copy=False) if event.call_id else []
    shown = [event, *sorted((other for other in related if other != event), key=lambda other: other.position)]
    records = [(each, highlight(as_json(each.data), "json")) for each in shown]
    context = {"session": session, "event": event, "records": records}
    return render(request, "transcript/event.html", context)
