"""What every way of signing in shares."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import ModelBackend
from django.dispatch import receiver
from django.http import HttpRequest

from dashboard.store.models import User

MAX_SIGN_ON_AGE = timedelta(hours=12)
"""The provider is asked about a person only at sign-in, so this is how long a login can outlast their access."""


class PasswordlessBackend(ModelBackend):
    """Keeps the logins that the sign-on provider or a link has made."""

    def authenticate(self, *_arguments: Any, **_credentials: Any) -> None:
        return None


def log_in(request: HttpRequest, user: User) -> None:
    if settings.THREADBOARD_PASSWORD_LOGIN and not user.subject:
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    else:
        auth.login(request, user, f"{__name__}.PasswordlessBackend")
        request.session.set_expiry(MAX_SIGN_ON_AGE)


@receiver(auth.user_logged_in)
def _reset_expiry(request: HttpRequest, **_: Any) -> None:
    """A login keeps its session's data, and so would end as soon as a sign-on attempt that came before it."""
    request.session.set_expiry(None)


def lockout_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Wrong passwords count against the person, however their name was spelled."""
    typed = User.normalize_username((credentials or request.POST).get("username") or "").strip()
    return User.objects.stored_name(typed) or typed.casefold()
