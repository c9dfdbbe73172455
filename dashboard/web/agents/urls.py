from dashboard.web.agents import views

urlpatterns = views.urlpatterns
