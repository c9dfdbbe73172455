from dashboard.web.rules import review, views

urlpatterns = [*views.urlpatterns, *review.urlpatterns]
