from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from dashboard.actions import revealing
from dashboard.actions.errors import NotFound
from dashboard.actions.permissions import Permission, may
from dashboard.trace.fields import storable
from dashboard.web.common.request import PageRequest

_TEXT = "text/plain; charset=utf-8"


@require_POST
def reveal(request: PageRequest, place: str) -> HttpResponse:
    try:
        response = HttpResponse(storable(revealing.reveal(request.actor, place)), _TEXT)
    except NotFound as error:
        return HttpResponse(str(error), _TEXT, status=error.status)
    if may(request.user, Permission.PURGE) and (event := revealing.event_at(place)):
        response["Threadboard-Purge"] = reverse("purge_secret", args=event)
    return response
