from django.http import HttpRequest

from dashboard.store.models import User


def can_decide(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and request.user.can_decide


def is_admin(request: HttpRequest) -> bool:
    user = getattr(request, "user", None)  # An error page can be drawn before the middleware has set it.
    return isinstance(user, User) and user.is_admin
