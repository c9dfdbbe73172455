from django.urls import path

from dashboard.web.handover import freezes, notes

urlpatterns = [
    path("sessions/<id:session_id>/notes/", notes.add, name="add_note"),
    path("freezes/", freezes.show, name="freezes"),
    path("freezes/new/", freezes.create, name="freeze"),
    path("freezes/<int:freeze_id>/lift/", freezes.lift, name="lift_freeze"),
]
