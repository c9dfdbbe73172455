"""One event in full: its raw JSON as a page, or the rest of a body that its row clipped."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from dashboard.store.models import Session
from dashboard.web.display.bodies import whole_body
from dashboard.web.display.text import as_json
from dashboard.web.live.patches import Patch, patch_response, wants_patches


@require_safe
@vary_on_headers("HX-Request")
def show(request: HttpRequest, session_id: str, event_id: str) -> HttpResponse:
    session = get_object_or_404(Session.objects.defer("raw"), pk=session_id)
    copies = sorted(session.events.filter(event_id=event_id), key=lambda event: event.is_copy)
    if not copies:
        raise Http404
    if wants_patches(request):
        bodies = (whole_body(event) for event in copies if not event.is_copy)
        return patch_response(
            Patch.render(f"body-{body.event.pk}", "trace/body.html", {"body": body}) for body in bodies
        )

    event = copies[0]
    related = session.events.filter(call_id=event.call_id, is_copy=False) if event.call_id else []
    shown = [event, *sorted((other for other in related if other != event), key=lambda other: other.position)]
    context = {"session": session, "event": event, "records": [(each, as_json(each.data)) for each in shown]}
    return render(request, "trace/event.html", context)
