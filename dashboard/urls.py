from django.urls import include, path

from dashboard.web.common import error_pages, health, metrics
from dashboard.web.people import sign_in

urlpatterns = [
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("metrics", metrics.metrics),
    path("login/", sign_in.sign_in, name="login"),
    path("logout/", sign_in.sign_out, name="logout"),
    path("setup/", sign_in.setup, name="setup"),
    path("demo/", sign_in.demo, name="demo"),
    path("api/", include("dashboard.api.urls")),
    path("", include("dashboard.web.urls")),
]

handler400 = error_pages.bad_request
handler500 = health.failed
