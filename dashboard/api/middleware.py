from typing import Any

from django.utils.deprecation import MiddlewareMixin


class ApiRoutesMiddleware(MiddlewareMixin):
    """Has the first request for the API import it. Its schemas slow the start, and take memory that few need."""

    def process_request(self, request: Any) -> None:
        if request.path_info.startswith("/api/"):
            request.urlconf = "dashboard.api.urls"
