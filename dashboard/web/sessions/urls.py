from django.urls import include, path

from dashboard.web.sessions import views

urlpatterns = [
    path("sessions/", views.show, name="sessions"),
    path("", include("dashboard.web.sessions.search")),
    path("", include("dashboard.web.sessions.archive")),
]
