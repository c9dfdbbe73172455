from dashboard.web.audit import views

urlpatterns = views.urlpatterns
