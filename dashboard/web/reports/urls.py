from django.urls import path

from dashboard.web.reports import calls, overview

urlpatterns = [
    path("overview/", overview.show, name="overview"),
    path("overview/export.csv", overview.export, name="overview_csv"),
    path("calls/", calls.show, name="calls"),
    path("calls/export.csv", calls.export, name="calls_csv"),
]
