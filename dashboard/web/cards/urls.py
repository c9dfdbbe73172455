from django.urls import path

from dashboard.web.cards import views

_REQUEST = "sessions/<id:session_id>/requests/<id:call_id>/"

urlpatterns = [
    path(_REQUEST, views.show, name="request"),
    path(_REQUEST + "decision/", views.decide, name="decide"),
    path(_REQUEST + "result/", views.answer, name="answer"),
    path(_REQUEST + "withdrawal/", views.withdraw, name="withdraw"),
]
