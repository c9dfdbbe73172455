from dashboard.web.reports import overview

urlpatterns = overview.urlpatterns
