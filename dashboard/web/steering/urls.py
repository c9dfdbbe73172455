from django.urls import include, path

from dashboard.web.steering import new_session, views

_controls = [
    path("message/", views.send_message, name="send_message"),
    path("interrupt-and-send/", views.send_message, {"interrupting": True}, name="interrupt_and_send"),
    path("interrupt/", views.interrupt, name="interrupt"),
    path("budget/", views.change_budget, name="change_budget"),
    path("archive/", views.archive, name="archive_session"),
    path("threads/<id:thread_id>/interrupt/", views.interrupt, name="interrupt_thread"),
    path("threads/<id:thread_id>/archive/", views.archive, name="archive_thread"),
]

urlpatterns = [
    path("sessions/new/", new_session.start_session, name="new_session"),
    path("environments/new/", new_session.create_environment, name="create_environment"),
    path("sessions/<id:session_id>/", include(_controls)),
]
