from django.urls import path

from dashboard.web.rules import editor, review, views

urlpatterns = [
    path("rules/", views.show, name="rules"),
    path("rules/pause/", views.pause, {"is_paused": True}, name="pause_rules"),
    path("rules/resume/", views.pause, {"is_paused": False}, name="resume_rules"),
    path("rules/deadline/", views.set_deadline, name="deadline"),
    path("rules/new/", editor.edit, name="new_rule"),
    path("rules/new/save/", editor.save, name="create_rule"),
    path("rules/<int:rule_id>/", editor.edit, name="edit_rule"),
    path("rules/<int:rule_id>/save/", editor.save, name="change_rule"),
    path("rules/<int:rule_id>/on/", views.switch, {"is_on": True}, name="turn_on_rule"),
    path("rules/<int:rule_id>/off/", views.switch, {"is_on": False}, name="turn_off_rule"),
    path("rules/<int:rule_id>/delete/", views.delete, name="delete_rule"),
    path("review/", review.review, name="review"),
]
