"""Keeps a session from being shown while only a part of it is stored, so that no transcript has gaps."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils.deprecation import MiddlewareMixin

from dashboard.store.archive import retention
from dashboard.web.common.error_pages import notice

_MESSAGE = "Retention has removed this session, or its import has not finished."


class IncompleteSessionMiddleware(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        """Asks after the view has read, since a removal may begin while it reads."""
        route = request.resolver_match
        if route is None or "session_id" not in route.kwargs or response.status_code not in (200, 404):
            return response
        if not retention.is_incomplete(route.kwargs["session_id"]):
            return response
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": _MESSAGE}, status=404)
        return HttpResponse(notice("Session not available", _MESSAGE), status=404)
