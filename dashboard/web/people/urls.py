from django.urls import path

from dashboard.web.people import account, alerts, sign_in, sign_on, views

urlpatterns = [
    path("login/", sign_in.sign_in, name="login"),
    path("login/link/", sign_in.use_link, name="link"),
    path("oidc/authenticate/", sign_on.start, name="sign_on"),
    path("oidc/callback/", sign_on.callback, name="sign_on_callback"),
    path("logout/", sign_in.sign_out, name="logout"),
    path("setup/", sign_in.setup, name="setup"),
    path("demo/", sign_in.demo, name="demo"),
    path("account/", account.show, name="account"),
    path("account/password/", account.change_password, name="change_password"),
    path("account/tokens/", account.create_token, name="create_token"),
    path("account/tokens/<slug:prefix>/revoke/", account.revoke_token, name="revoke_own_token"),
    path("people/", views.show_all, name="people"),
    path("people/<int:pk>/", views.show_person, name="person"),
    path("people/<int:pk>/role/", views.change_role, name="change_role"),
    path("people/<int:pk>/password/", views.set_password, name="set_password"),
    path("people/<int:pk>/invite/", views.invite, name="invite"),
    path("people/<int:pk>/tokens/<slug:prefix>/revoke/", views.revoke_token, name="revoke_token"),
    path("people/<int:pk>/disable/", views.disable, name="disable_person"),
    path("people/<int:pk>/enable/", views.enable, name="enable_person"),
    path("people/<int:pk>/remove/", views.remove, name="remove_person"),
    path("alerts/", alerts.show, name="alerts"),
    path("alerts/test/", alerts.send_test, name="test_alerts"),
    path("alerts/waiting/", alerts.waiting),
]
