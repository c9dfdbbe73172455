from django.urls import path

from dashboard.web.sessions import archive, search, views

urlpatterns = [
    path("sessions/", views.show, name="sessions"),
    path("sessions/<id:session_id>/matches/", search.matches, name="matches"),
    path("import/", archive.upload, name="import"),
    path("import/result/", archive.show_last_import, name="import_result"),
    path("sessions/<id:session_id>/export.json", archive.export_json, name="export_json"),
    path("sessions/<id:session_id>/export.md", archive.export_markdown, name="export_markdown"),
]
