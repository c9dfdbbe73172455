from django.urls import path

from dashboard.web.inbox import bulk, views

urlpatterns = [
    path("", views.show, name="inbox"),
    path("bulk/", bulk.review, name="bulk"),
    path("bulk/matching/", bulk.review_matching, name="bulk-matching"),
    path("bulk/decision/", bulk.decide, name="bulk-decide"),
    path("bulk/result/", bulk.show_result, name="bulk-result"),
]
