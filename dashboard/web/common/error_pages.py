"""The answers to requests that are turned away before they reach a page."""

from typing import Any

from django.conf import settings
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, HttpResponseForbidden
from django.template.loader import render_to_string


def notice(title: str, message: str) -> str:
    # Drawn without the request, which may be the very thing that is broken.
    return render_to_string("common/notice.html", {"title": title, "message": message})


def locked_out(request: HttpRequest, *_attempt: Any) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    message = f"There were too many wrong passwords for this name. Try again in {seconds // 60} minutes."
    return HttpResponse(notice("Too many attempts", message), status=429, headers={"Retry-After": str(seconds)})


def wrong_origin(origin: str) -> HttpResponseForbidden:
    if origin == "null":
        cause = "The browser hid where this form came from. A proxy or an extension may be removing the referrer."
    else:
        cause = f"This form came from {origin}. If that is Threadboard's address, set THREADBOARD_URL to it."
    return HttpResponseForbidden(notice("Wrong address", f"Nothing was changed. {cause}"))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        # Plain text, since the stylesheet's host would be refused as well.
        message = "Threadboard does not answer at this address. Set THREADBOARD_URL to it, and restart.\n"
        return HttpResponse(message, "text/plain", status=400)
    if isinstance(exception, RequestDataTooBig):
        return HttpResponse(notice("Too large", "Nothing was changed. Send less text."), status=413)
    if isinstance(exception, TooManyFilesSent):
        message = f"Nothing was imported. Choose up to {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files at a time."
        return HttpResponse(notice("Too many files", message), status=413)
    return HttpResponse(notice("Bad request", "Nothing was changed. Reload the page and try again."), status=400)
