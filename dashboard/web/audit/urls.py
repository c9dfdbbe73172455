from django.urls import path

from dashboard.web.audit import views

urlpatterns = [
    path("audit/", views.show, name="audit"),
    path("audit/<int:number>/", views.show_entry, name="audit_entry"),
    path("audit/export.csv", views.export, {"extension": "csv"}, name="audit_csv"),
    path("audit/export.jsonl", views.export, {"extension": "jsonl"}, name="audit_jsonl"),
]
