from django.urls import include, path

from dashboard.api import webhooks
from dashboard.web.common import error_pages, health, metrics

urlpatterns = [
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("metrics", metrics.metrics),
    path("webhooks/anthropic", webhooks.receive),
    path("api/", include("dashboard.api.urls")),
    path("", include("dashboard.web.urls")),
]

handler400 = error_pages.bad_request
handler500 = health.failed
