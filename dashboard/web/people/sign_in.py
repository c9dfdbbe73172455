"""Signing in and out. The links keep their secret in the query, because errors are logged with their path."""

import time
from datetime import timedelta

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views import csrf
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from dashboard.actions.access import links, people
from dashboard.runtime import bus
from dashboard.store.models import SignInLink, User
from dashboard.trace.fields import Json
from dashboard.web.common.error_pages import notice
from dashboard.web.common.forms import ActionForm
from dashboard.web.people.forms import FirstAdminForm, NewPasswordForm
from dashboard.web.people.logins import log_in

MAX_SETUP_LINK_AGE = timedelta(days=1)
MAX_REPEAT_SECONDS = 30
"""A double click uses a link up, and the browser keeps only the second answer, so that one must sign in too."""

sign_in = LoginView.as_view(
    template_name="people/login.html",
    redirect_authenticated_user=True,
    extra_context={"has_admin": people.admin_exists},
)


@login_not_required
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    bus.publish(bus.ACCESS)  # This login's open pages must close.
    return redirect("login")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in renews the CSRF token, so a second click, or a second tab, sends one that has just ended."""
    if request.path in (reverse("login"), reverse("setup"), reverse("link")) and request.user.is_authenticated:
        return redirect(reverse("login", query=request.GET))
    return csrf.csrf_failure(request, reason)


def setup_path() -> str:
    return _signed_path("setup")


def demo_path() -> str:
    return _signed_path("demo")


@login_not_required
@require_http_methods(["GET", "POST"])
def setup(request: HttpRequest) -> HttpResponse:
    is_signed = _is_signed(request, "setup", MAX_SETUP_LINK_AGE)
    form = FirstAdminForm(request.POST if request.method == "POST" else None)

    def create(data: Json) -> str:
        return people.add_first_admin(data["username"], data["password1"]).username

    if is_signed and form.submit(request, create):
        # A repeat of the form must not sign anyone in with a password that has been changed since.
        admin = User.objects.filter(username=form.outcome, is_active=True).first()
        return _enter(request, admin) if admin and admin.check_password(form.data["password1"]) else redirect("login")
    if is_signed and request.method == "GET" and request.user.is_authenticated and people.admin_exists():
        return redirect("inbox")  # Back, after the set-up.
    if people.admin_exists():
        return _dead_link("An admin already exists. Sign in, or ask them to add you.")
    if not is_signed:
        return _dead_link("It is incomplete, or more than a day old. Restart the server to get a new one.")
    return render(request, "people/setup.html", {"form": form}, status=form.status)


@login_not_required
@require_GET
def demo(request: HttpRequest) -> HttpResponse:
    admin = User.objects.filter(username=people.DEMO_ADMIN, is_active=True).first()
    if not (settings.THREADBOARD_DEMO and admin and _is_signed(request, "demo")):
        return _dead_link("Open the whole link that `threadboard demo` printed.")
    return _enter(request, admin)


def link_address(link: SignInLink, request: HttpRequest | None = None) -> str:
    """A command has no request, and so assumes the default port."""
    own = f"{request.scheme}://{request.get_host()}" if request else "http://127.0.0.1:8000"
    return (settings.THREADBOARD_URL or own) + reverse("link", query={"token": links.token_of(link)})


@login_not_required
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def use_link(request: HttpRequest) -> HttpResponse:
    """Only the POST uses the link up, since chat programs open links to preview them."""
    token = request.GET.get("token", "")
    link = links.find(token)
    form_class = NewPasswordForm if link and link.sets_password else ActionForm
    form = form_class(request.POST if request.method == "POST" else None)

    def use(data: Json) -> tuple[int, float]:
        return links.use(token, data.get("password1", "")).pk, time.time()

    if form.submit(request, use):
        pk, used_at = form.outcome
        user = User.objects.filter(pk=pk, is_active=True).first()
        return _enter(request, user) if user and time.time() - used_at < MAX_REPEAT_SECONDS else redirect("login")
    if link is None:
        return _dead_link(links.DEAD_LINK)
    return render(request, "people/link.html", {"form": form, "link": link}, status=form.status)


def _signed_path(route: str) -> str:
    return reverse(route, query={"token": signing.TimestampSigner(salt=route, sep=".").sign(route)})


def _is_signed(request: HttpRequest, route: str, max_age: timedelta | None = None) -> bool:
    try:
        signing.TimestampSigner(salt=route, sep=".").unsign(request.GET.get("token", ""), max_age=max_age)
    except signing.BadSignature:
        return False
    return True


def _dead_link(why: str) -> HttpResponse:
    return HttpResponse(notice("This link does not work", why), status=404)


def _enter(request: HttpRequest, user: User) -> HttpResponse:
    log_in(request, user)
    return redirect("inbox")
