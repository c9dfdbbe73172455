from django.urls import path

from dashboard.web.handover import notes

urlpatterns = [
    path("sessions/<id:session_id>/notes/", notes.add, name="add_note"),
]
