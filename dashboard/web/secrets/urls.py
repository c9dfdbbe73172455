from django.urls import path

from dashboard.web.secrets import views

urlpatterns = [path("secrets/<slug:place>/reveal/", views.reveal, name="reveal_secret")]
