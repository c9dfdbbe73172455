"""All routes but those under /api/, which `ApiRoutesMiddleware` adds."""

from django.urls import include, path

from dashboard.api import webhooks
from dashboard.web.common import error_pages
from dashboard.web.monitoring import health, metrics

urlpatterns = [
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("metrics", metrics.metrics),
    path("webhooks/anthropic", webhooks.receive, name="webhook"),
    path("", include("dashboard.web.urls")),
]

handler400 = error_pages.bad_request
handler500 = health.failed
