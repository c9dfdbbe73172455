from dashboard.web.steering import new_session, views

urlpatterns = [*new_session.urlpatterns, *views.urlpatterns]
