from django.urls import path

from dashboard.web.reports import overview

urlpatterns = [path("overview/", overview.show, name="overview")]
