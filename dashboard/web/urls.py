from django.urls import include, path, register_converter

from dashboard.web.cards import views as requests
from dashboard.web.common.ids import OpaqueId
from dashboard.web.inbox import views as inbox
from dashboard.web.sessions import views as sessions
from dashboard.web.transcript import raw_event
from dashboard.web.transcript import views as session

register_converter(OpaqueId, "id")

_WITH_OWN_ROUTES = (
    "transcript.timeline",
    "transcript.inspector",
    "transcript.body_views",
    "sessions.search",
    "reports.overview",
    "sessions.archive",
    "inbox.bulk",
    "rules.views",
    "rules.review",
    "common.workspace",
    "people.alerts",
    "audit.views",
    "people.views",
    "people.account",
    "agents.views",
    "steering.new_session",
    "steering.views",
)

urlpatterns = [
    path("", inbox.show, name="inbox"),
    path("sessions/", sessions.show, name="sessions"),
    # Before a session's own routes, which would take `sessions/new/` for an id.
    *(path("", include(f"dashboard.web.{page}")) for page in _WITH_OWN_ROUTES),
    path("sessions/<id:session_id>/", session.show, name="session"),
    path("sessions/<id:session_id>/threads/<id:thread_id>/", session.show, name="thread"),
    path("sessions/<id:session_id>/events/<id:event_id>/", raw_event.show, name="event"),
    path("sessions/<id:session_id>/requests/<id:call_id>/", requests.show, name="request"),
    path("sessions/<id:session_id>/requests/<id:call_id>/decision/", requests.decide, name="decide"),
    path("sessions/<id:session_id>/requests/<id:call_id>/result/", requests.answer, name="answer"),
    path("sessions/<id:session_id>/requests/<id:call_id>/withdrawal/", requests.withdraw, name="withdraw"),
]
