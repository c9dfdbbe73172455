from django.urls import include, path

urlpatterns = [
    path("", include("dashboard.web.people.views")),
    path("", include("dashboard.web.people.account")),
    path("", include("dashboard.web.people.alerts")),
]
