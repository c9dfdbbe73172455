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
        raise AuthorizationError(message=f"{owner.username} is a {owner.role}; only approvers and admins can decide.")
    return Actor.person(owner, request.auth)
