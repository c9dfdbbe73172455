"""Where alerts go, and what a browser needs for its own notifications."""

from datetime import timedelta

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models import Min
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils import timezone
from django.utils.text import Truncator
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.notify import destinations
from dashboard.notify.detection import needing_a_person
from dashboard.store.models import ToolRequest
from dashboard.trace.fields import Json
from dashboard.trace.requests import Kind
from dashboard.web.common.roles import is_admin
from dashboard.web.text.escaping import spell_out

_MAX_LISTED = 200
_MAX_NAME_LENGTH = 80


@require_http_methods(["GET", "HEAD", "POST"])
def show(request: HttpRequest) -> HttpResponse:
    problems = {}
    if request.method == "POST":
        if not is_admin(request):
            raise PermissionDenied("Only an admin can send a test.")
        problems = destinations.send_test(request.user.get_username())
    context = {
        "standings": destinations.standings(),
        "tested": len(problems),
        "taken": sum(not problem for problem in problems.values()),
        "can_test": is_admin(request),
        "after": settings.THREADBOARD_NOTIFY_AFTER,
        "blind_after": settings.THREADBOARD_NOTIFY_BLIND_AFTER,
        "with_input": settings.THREADBOARD_NOTIFY_INPUT,
    }
    return render(request, "people/alerts.html", context)


@require_safe
def waiting(request: HttpRequest) -> JsonResponse:
    """The requests that have outlasted the grace period, and the seconds until the next one will have."""
    entered_by = timezone.now() - timedelta(seconds=settings.THREADBOARD_NOTIFY_AFTER)
    overdue = needing_a_person().filter(due_at__lte=entered_by).select_related("session")
    newest = overdue.order_by("-due_at").defer("raw_call", "session__raw")[:_MAX_LISTED]
    following = needing_a_person().filter(due_at__gt=entered_by).aggregate(first=Min("due_at"))["first"]
    next_in = following and (following - entered_by).total_seconds()
    return JsonResponse({"requests": [_notification(waiting) for waiting in newest], "next_in": next_in})


def _notification(request: ToolRequest) -> Json:
    agent, tool, session = (
        Truncator(spell_out(name)).chars(_MAX_NAME_LENGTH)
        for name in (request.agent_name, request.tool_name, request.session.name)
    )
    address = reverse("request", args=[request.session_id, request.call_id])
    return {
        "key": f"{request.kind} {address}",
        "title": "Result needed" if request.kind == Kind.RESULT else "Approval needed",
        "body": f"{agent or 'An agent'} calls {tool} in “{session}”",
        "address": address,
    }


urlpatterns = [path("alerts/", show, name="alerts"), path("alerts/waiting/", waiting)]
