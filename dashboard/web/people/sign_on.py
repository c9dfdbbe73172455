"""Single sign-on. It starts with a link, since the pages' policy lets no form lead to another site."""

import logging
import re

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from dashboard.actions.access.sign_on import sign_on
from dashboard.actions.errors import ActionError
from dashboard.web.people.logins import log_in

logger = logging.getLogger(__name__)

_ERROR_CODE = re.compile("[a-z_]{1,40}")


@login_not_required
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    if not settings.THREADBOARD_OIDC_ISSUER:
        raise Http404
    from dashboard.web.people import oidc

    try:
        return oidc.start(request)
    except ActionError as error:
        return _failed(request, str(error), error.status, request.GET.get("next"))


@login_not_required
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    if not settings.THREADBOARD_OIDC_ISSUER:
        raise Http404
    from dashboard.web.people import oidc

    attempt = oidc.take_attempt(request)
    if not request.GET.get("code"):
        # Some providers leave the state out of a refusal, so anyone could have written this address.
        code = _ERROR_CODE.fullmatch(request.GET.get("error", ""))
        problem = f"The provider did not sign you in ({code[0] if code else 'no reason given'})."
        return _failed(request, problem, 403, attempt["next"] if attempt else None)
    if attempt is None:
        if request.user.is_authenticated:
            return redirect("inbox")  # Back, after signing in.
        return _failed(request, "This sign-in was used already, took too long, or began in another browser.", 400)
    try:
        log_in(request, sign_on(oidc.verified_claims(request, attempt)))
    except ActionError as error:
        return _failed(request, str(error), error.status, attempt["next"])
    return HttpResponseRedirect(attempt["next"] or reverse("inbox"))


def _failed(request: HttpRequest, problem: str, status: int, next_page: str | None = None) -> HttpResponse:
    logger.warning("Single sign-on failed: %s", problem)
    return render(request, "people/sign_on_failed.html", {"problem": problem, "next": next_page or "/"}, status=status)
