from django.urls import path

from dashboard.web.groups import views

urlpatterns = [
    path("groups/", views.show_all, name="groups"),
    path("groups/<int:pk>/", views.edit, name="group"),
    path("groups/<int:pk>/delete/", views.delete, name="delete_group"),
]
