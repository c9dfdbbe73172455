from django.urls import path, register_converter

from dashboard.web.ids import OpaqueId
from dashboard.web.pages import event, inbox, requests, session, sessions

register_converter(OpaqueId, "id")

urlpatterns = [
    path("", inbox.show, name="inbox"),
    path("sessions/", sessions.show, name="sessions"),
    path("sessions/<id:session_id>/", session.show, name="session"),
    path("sessions/<id:session_id>/threads/<id:thread_id>/", session.show, name="thread"),
    path("sessions/<id:session_id>/events/<id:event_id>/", event.show, name="event"),
    path("sessions/<id:session_id>/requests/<id:call_id>/", requests.show, name="request"),
    path("sessions/<id:session_id>/requests/<id:call_id>/decision/", requests.decide, name="decide"),
    path("sessions/<id:session_id>/requests/<id:call_id>/result/", requests.answer, name="answer"),
]
