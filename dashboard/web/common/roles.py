from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from dashboard.store.audit import Actor
from dashboard.store.models import User


def can_decide(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and request.user.can_decide


def is_admin(request: HttpRequest) -> bool:
    user = getattr(request, "user", None)  # An error page can be drawn before the middleware has set it.
    return isinstance(user, User) and user.is_admin


def approver(request: HttpRequest, refusal: str) -> Actor:
    return _actor(request, can_decide(request), refusal)


def admin(request: HttpRequest, refusal: str) -> Actor:
    return _actor(request, is_admin(request), refusal)


def _actor(request: HttpRequest, may: bool, refusal: str) -> Actor:
    if not (may and isinstance(request.user, User)):
        raise PermissionDenied(refusal)
    return Actor.person(request.user)
