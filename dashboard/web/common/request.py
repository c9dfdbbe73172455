from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from dashboard.store.models import User


class PageRequest(HttpRequest):
    """For annotations: a request as a view gets it, after the sign-in and htmx middleware."""

    user: User
    htmx: HtmxDetails
