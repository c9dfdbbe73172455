from django.urls import URLResolver, include, path
from django.urls.resolvers import RoutePattern

from dashboard.api import webhooks
from dashboard.web.common import error_pages
from dashboard.web.monitoring import health, metrics


class _ImportedOnFirstRequest(URLResolver):
    def _populate(self) -> None:
        """Django calls this to list the routes' names, which would import them. No page links to one by its name."""


urlpatterns = [
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("metrics", metrics.metrics),
    path("webhooks/anthropic", webhooks.receive),
    # Building the JSON API's schemas slows the start, and takes 10 MiB that only its users need.
    _ImportedOnFirstRequest(RoutePattern("api/"), "dashboard.api.urls", app_name="api", namespace="api"),
    path("", include("dashboard.web.urls")),
]

handler400 = error_pages.bad_request
handler500 = health.failed
