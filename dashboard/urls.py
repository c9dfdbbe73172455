from django.urls import include, path

from dashboard.web import access, health, metrics, refusals

urlpatterns = [
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("metrics", metrics.metrics),
    path("login/", access.sign_in, name="login"),
    path("logout/", access.sign_out, name="logout"),
    path("setup/", access.setup, name="setup"),
    path("demo/", access.demo, name="demo"),
    path("api/", include("dashboard.api.urls")),
    path("", include("dashboard.web.urls")),
]

handler400 = refusals.bad_request
handler500 = health.failed
