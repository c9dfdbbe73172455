from django.urls import include, path

from dashboard.web.transcript import raw_event, views

urlpatterns = [
    path("sessions/<id:session_id>/", views.show, name="session"),
    path("sessions/<id:session_id>/threads/<id:thread_id>/", views.show, name="thread"),
    path("sessions/<id:session_id>/events/<id:event_id>/", raw_event.show, name="event"),
    path("", include("dashboard.web.transcript.timeline")),
    path("", include("dashboard.web.transcript.inspector")),
    path("", include("dashboard.web.transcript.body_views")),
]
