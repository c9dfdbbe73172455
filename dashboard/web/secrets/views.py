from django.http import HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from dashboard.actions import revealing
from dashboard.actions.errors import NotFound
from dashboard.actions.permissions import Permission, may
from dashboard.trace.fields import storable
from dashboard.web.common.error_pages import notice
from dashboard.web.common.request import PageRequest
from dashboard.web.secrets.drawing import exact

_SHOWN = '<span class="secret-shown" tabindex="-1" autofocus>{}</span>'
_PURGE = '<a class="secret-purge" href="{}" aria-label="Purge"></a>'


@require_POST
def reveal(request: PageRequest, place: str) -> HttpResponse:
    """Gives what takes the mask's place."""
    try:
        secret = revealing.reveal(request.actor, place)
    except NotFound as error:
        return HttpResponse(notice("Not revealed", str(error)), status=error.status)
    html = exact(format_html(_SHOWN, storable(secret)))
    if may(request.user, Permission.PURGE) and (event := revealing.event_at(place)):
        html += format_html(_PURGE, reverse("purge_secret", args=event))
    return HttpResponse(html)
