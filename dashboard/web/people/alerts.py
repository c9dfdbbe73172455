"""Where alerts go, and what a browser needs for its own notifications."""

from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator
from django.views.decorators.http import require_POST, require_safe

from dashboard.actions.permissions import Permission, may, require
from dashboard.notify import destinations
from dashboard.notify.detection import needing_a_person
from dashboard.store.models import ToolRequest
from dashboard.trace.fields import Json
from dashboard.trace.requests import Kind
from dashboard.web.common.forms import ActionForm
from dashboard.web.text.escaping import spell_out

MAX_LISTED = 200
MAX_NAME_LENGTH = 80


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    return _page(request, ActionForm())


@require_POST
def send_test(request: HttpRequest) -> HttpResponse:
    require(request.user, Permission.TEST_ALERTS)
    form = ActionForm(request.POST)
    if not form.submit(request, lambda _: list(destinations.send_test(request.user.get_username()).values())):
        return _page(request, form)
    problems = form.outcome
    report = f"{problems.count('')} of {len(problems)} destination{pluralize(len(problems))} took the test."
    messages.add_message(request, messages.ERROR if any(problems) else messages.SUCCESS, report)
    return redirect("alerts")


def _page(request: HttpRequest, form: ActionForm) -> HttpResponse:
    context = {
        "form": form,
        "destinations": destinations.delivery_states(),
        "can_test": may(request.user, Permission.TEST_ALERTS),
        "after": settings.THREADBOARD_NOTIFY_AFTER,
        "remind_after": settings.THREADBOARD_NOTIFY_REMIND_AFTER,
        "stale_after": settings.THREADBOARD_NOTIFY_BLIND_AFTER,
        "with_input": settings.THREADBOARD_NOTIFY_INPUT,
    }
    return render(request, "people/alerts.html", context, status=form.status)


@require_safe
def waiting(request: HttpRequest) -> JsonResponse:
    """The requests that have outlasted the grace period, for static/js/notifications.js."""
    entered_by = timezone.now() - timedelta(seconds=settings.THREADBOARD_NOTIFY_AFTER)
    overdue = needing_a_person().filter(due_at__lte=entered_by).select_related("session")
    newest = overdue.order_by("-due_at").defer("raw_call", "session__raw")[:MAX_LISTED]
    return JsonResponse({"requests": [_notification(waiting) for waiting in newest]})


def _notification(request: ToolRequest) -> Json:
    agent, tool, session = (
        Truncator(spell_out(name)).chars(MAX_NAME_LENGTH)
        for name in (request.agent_name, request.tool_name, request.session.name)
    )
    address = reverse("request", args=[request.session_id, request.call_id])
    return {
        "key": f"{request.kind} {address}",
        "title": "Result needed" if request.kind == Kind.RESULT else "Approval needed",
        "body": f"{agent or 'An agent'} calls {tool} in “{session}”",
        "address": address,
    }
