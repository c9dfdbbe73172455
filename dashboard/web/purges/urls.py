from django.urls import path

from dashboard.web.purges import views

urlpatterns = [
    path("sessions/<id:session_id>/events/<id:event_id>/purge/", views.confirm, name="purge_secret"),
    path("purges/", views.listing, name="purges"),
]
