from django.urls import path

from dashboard.web.cards import views

_REQUEST = "sessions/<id:session_id>/requests/<id:call_id>/"

urlpatterns = [
    path(_REQUEST, views.show, name="request"),
    path(_REQUEST + "decision/", views.decide, name="decide"),
    path(_REQUEST + "offer/", views.offer, name="offer"),
    path(_REQUEST + "approve-and-allow/", views.approve_and_allow, name="approve_and_allow"),
    path(_REQUEST + "deny-and-interrupt/", views.deny_and_interrupt, name="deny_and_interrupt"),
    path(_REQUEST + "result/", views.answer, name="answer"),
    path(_REQUEST + "result/approval/", views.approve_result, name="approve_result"),
    path(_REQUEST + "withdrawal/", views.withdraw, name="withdraw"),
    path(_REQUEST + "hold/", views.hold, name="hold"),
    path(_REQUEST + "release/", views.release, name="release"),
]
