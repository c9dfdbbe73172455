from datetime import timedelta

from django.urls import path

from dashboard.web.attention import views

urlpatterns = [
    path("attention/acknowledge/", views.acknowledge, name="acknowledge"),
    path("attention/snooze-hour/", views.acknowledge, {"snooze": timedelta(hours=1)}, name="snooze_hour"),
    path("attention/snooze-day/", views.acknowledge, {"snooze": timedelta(days=1)}, name="snooze_day"),
    path("attention/interrupt/", views.interrupt, name="interrupt_items"),
    path("attention/retry/", views.retry, name="retry_items"),
    path("attention/raise-budget/", views.raise_budget, name="raise_budget"),
    path("attention/remove-budget/", views.remove_budget, name="remove_budget"),
    path("thresholds/", views.thresholds, name="thresholds"),
]
