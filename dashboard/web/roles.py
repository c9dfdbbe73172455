from django.http import HttpRequest

from dashboard.store.models import User


def can_decide(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and request.user.can_decide
