"""What holds for every page: who may ask, from where, and what the browser may do with the answer."""

import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseForbidden, HttpResponseRedirect
from django.http.request import split_domain_port, validate_host
from django.middleware.csrf import CsrfViewMiddleware
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from dashboard.store.audit import Actor
from dashboard.store.models.people import NO_ACCESS, User
from dashboard.web.common.error_pages import wrong_origin

logger = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Frame-Options": "DENY",
}


def is_own_origin(origin: str, host: str) -> bool:
    """Scheme, host and port must all match: cookies are shared with every other port of the same host."""
    if settings.THREADBOARD_URL:
        return origin == settings.THREADBOARD_URL
    return origin == f"http://{host}" and validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)


class PageHeadersMiddleware(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        for name, value in _HEADERS.items():
            response[name] = value
        return response


class ExactOriginCsrfMiddleware(CsrfViewMiddleware):
    """Behind a TLS proxy, Django alone would also trust the plain-HTTP twin of our address."""

    def process_view(
        self, request: HttpRequest, callback: Any, callback_args: tuple[Any, ...], callback_kwargs: dict[str, Any]
    ) -> HttpResponseForbidden | None:
        origin = request.headers.get("Origin")
        is_checked = request.method not in ("GET", "HEAD") and not getattr(callback, "csrf_exempt", False)
        if is_checked and origin is not None and not is_own_origin(origin, request.get_host()):
            logger.warning("Refused a form from %s. If that is our address, set THREADBOARD_URL to it.", origin)
            return wrong_origin(origin)
        return super().process_view(request, callback, callback_args, callback_kwargs)


class SignInMiddleware(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        """Django would load the user first, and `/healthz` must answer without the database."""
        if not getattr(view_func, "login_required", True):
            return None
        if isinstance(request.user, User):
            if request.user.role == NO_ACCESS:
                return render(request, "people/no_access.html", status=403)
            request.actor = Actor.person(request.user)  # type: ignore[attr-defined]  # See `PageRequest`.
        return super().process_view(request, view_func, view_args, view_kwargs)

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]) -> Any:
        is_htmx = "HX-Request" in request.headers
        if request.method != "POST" and not is_htmx:
            return super().handle_no_permission(request, view_func)
        # Come back to the page, since the address of a form or a fragment cannot be opened.
        to_login = redirect_to_login(_path_of(request.headers.get("HX-Current-URL" if is_htmx else "Referer", "/")))
        return HttpResponse(status=401, headers={"HX-Redirect": to_login.url}) if is_htmx else to_login


class FormReplyMiddleware(MiddlewareMixin):
    """Lets a view answer a form in the same way whether htmx or the browser posted it."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if request.method != "POST" or "HX-Request" not in request.headers or "HX-Redirect" in response:
            return response
        if isinstance(response, HttpResponseRedirect):
            return HttpResponseClientRedirect(response.url)
        if response.status_code in {422, getattr(request, "form_status", 200)} - {200}:
            response["Form-Refused"] = "true"  # Tells it from an error page, which htmx must not swap in.
        unshown: Any = messages.get_messages(request)
        if unshown and not unshown.used:
            # On the body, since an update from the socket may have removed the form by now.
            trigger_client_event(response, "messages", {"text": " ".join(map(str, unshown)), "target": "body"})
        return response


def _path_of(url: str) -> str:
    try:
        return urlsplit(url)._replace(scheme="", netloc="").geturl()
    except ValueError:
        return "/"
