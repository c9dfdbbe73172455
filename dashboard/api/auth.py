"""Who is calling. Only tokens count, never cookies, so another site cannot call on a browser's behalf."""

from django.http import HttpRequest
from ninja.errors import AuthorizationError
from ninja.security import HttpBearer

from dashboard.actions import people
from dashboard.store.audit import Actor
from dashboard.store.models import ApiToken


class TokenRequest(HttpRequest):
    auth: ApiToken


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        return people.find_token(token.strip())


def approver(request: TokenRequest) -> Actor:
    owner = request.auth.owner
    if not owner.can_decide:
        raise AuthorizationError(message=f"{owner.username} is a {owner.role}; only approvers and admins can do this.")
    return Actor.person(owner, request.auth)


def admin(request: TokenRequest, deed: str) -> Actor:
    owner = request.auth.owner
    if not owner.is_admin:
        raise AuthorizationError(message=f"Only admins can {deed}, and {owner.username} is not one.")
    return Actor.person(owner, request.auth)
