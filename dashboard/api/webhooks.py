"""Takes the service's signed webhooks. Nothing in one is believed: it only names a session to read now."""

import re

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from dashboard.runtime.retry import ExpectedError
from dashboard.runtime.tasks import FailureLog
from dashboard.store.sync import hints
from dashboard.trace.decoding import decode
from dashboard.trace.fields import label, mapping

_SESSION_ID = re.compile(r"[\w-]{1,200}", re.ASCII)
_REFUSAL = "The signature does not match ANTHROPIC_WEBHOOK_SIGNING_KEY, or its time is over 5 minutes from ours."
_refusals = FailureLog("Refused a webhook")


@login_not_required
@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    """Accepts whatever is signed, useful or not, since the service disables an endpoint that keeps failing."""
    if not settings.ANTHROPIC_WEBHOOK_SIGNING_KEY:
        return HttpResponse("Webhooks are off. Set ANTHROPIC_WEBHOOK_SIGNING_KEY.\n", "text/plain", status=404)
    if not _is_signed(request):
        _refusals.add(ExpectedError(_REFUSAL))
        return HttpResponse(f"{_REFUSAL}\n", "text/plain", status=401)
    if session_id := _session_named(request.body):
        hints.add(session_id)
    return HttpResponse(status=204)


def _is_signed(request: HttpRequest) -> bool:
    from standardwebhooks import Webhook, WebhookVerificationError  # Imported here, since few installs use it.

    try:
        Webhook(settings.ANTHROPIC_WEBHOOK_SIGNING_KEY).verify(request.body, dict(request.headers), json_parse=False)
    except WebhookVerificationError:
        return False
    return True


def _session_named(body: bytes) -> str:
    try:
        data = mapping(mapping(decode(body.decode())).get("data"))
    except ValueError:
        return ""
    session_id = label(data.get("session_id") or data.get("id"))
    return session_id if label(data.get("type")).startswith("session.") and _SESSION_ID.fullmatch(session_id) else ""
