"""Probes for a load balancer or a container runtime, and the answer while the database is down."""

import sys

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from django.views.defaults import server_error

from dashboard.runtime.outages import is_outage
from dashboard.store.database.write_check import write_problem
from dashboard.store.models import Workspace


@login_not_required
@require_safe
def alive(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", "text/plain")


@login_not_required
@require_safe
def ready(request: HttpRequest) -> HttpResponse:
    if write_problem():
        return _unavailable()
    try:
        Workspace.objects.exists()
    except DatabaseError:
        return _unavailable()
    return HttpResponse("ok\n", "text/plain")


def failed(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles the exception, be it a view's or a middleware's."""
    return _unavailable() if is_outage(sys.exception()) else server_error(request)


def _unavailable() -> HttpResponse:
    cause = write_problem() or "The database does not answer."
    message = f"{cause} Threadboard cannot tell what waits. Try again in a moment.\n"
    return HttpResponse(message, "text/plain", status=503, headers={"Retry-After": "5"})
