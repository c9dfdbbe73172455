from django.urls import include, path, register_converter

from dashboard.web.ids import OpaqueId
from dashboard.web.pages import event, inbox, requests, session, sessions

register_converter(OpaqueId, "id")

_WITH_OWN_ROUTES = (
    "timeline",
    "inspector",
    "bodies",
    "search",
    "overview",
    "archive",
    "bulk",
    "rules",
    "review",
    "workspace",
    "alerts",
    "audit",
    "people",
    "account",
    "agents",
    "starting",
    "steering",
)

urlpatterns = [
    path("", inbox.show, name="inbox"),
    path("sessions/", sessions.show, name="sessions"),
    # Before a session's own routes, which would take `sessions/new/` for an id.
    *(path("", include(f"dashboard.web.pages.{page}")) for page in _WITH_OWN_ROUTES),
    path("sessions/<id:session_id>/", session.show, name="session"),
    path("sessions/<id:session_id>/threads/<id:thread_id>/", session.show, name="thread"),
    path("sessions/<id:session_id>/events/<id:event_id>/", event.show, name="event"),
    path("sessions/<id:session_id>/requests/<id:call_id>/", requests.show, name="request"),
    path("sessions/<id:session_id>/requests/<id:call_id>/decision/", requests.decide, name="decide"),
    path("sessions/<id:session_id>/requests/<id:call_id>/result/", requests.answer, name="answer"),
    path("sessions/<id:session_id>/requests/<id:call_id>/withdrawal/", requests.withdraw, name="withdraw"),
]
