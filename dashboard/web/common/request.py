from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django_htmx.middleware import HtmxDetails

from dashboard.store.audit import Actor
from dashboard.store.days import zone_names
from dashboard.store.models import User


class PageRequest(HttpRequest):
    """For annotations: a request as a view gets it, after the sign-in and htmx middleware."""

    user: User
    actor: Actor
    htmx: HtmxDetails


def in_readers_zone(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """The view's forms read and show times in the zone that static/js/zone.js has put in a cookie, or else in UTC."""

    @wraps(view)
    def wrapped(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        name = request.COOKIES.get("threadboard_zone")
        with timezone.override(name if name in zone_names() else "UTC"):
            return view(request, **arguments)

    return wrapped
