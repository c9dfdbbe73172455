"""Checks the caller's role along with the token, so that the body of a forbidden request is never parsed."""

from collections.abc import Callable
from functools import partial
from typing import cast

from django.http import HttpRequest

from dashboard.api import auth
from dashboard.store.models import ApiToken


class Bearer(auth.Bearer):
    """Every role may read. Any other request must pass `check_role`, which raises if the role is too low."""

    def __init__(self, check_role: Callable[[auth.TokenRequest], object] = auth.approver) -> None:
        super().__init__()
        self._check_role = check_role

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        found = super().authenticate(request, token)
        if found and request.method not in ("GET", "HEAD"):
            request = cast(auth.TokenRequest, request)
            request.auth = found
            self._check_role(request)
        return found


def admins_only(deed: str) -> Bearer:
    """For a route's `auth`. `deed` completes "Only admins can …"."""
    return Bearer(partial(auth.admin, deed=deed))
