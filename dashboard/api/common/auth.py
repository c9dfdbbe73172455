"""Who is calling. Only tokens count, never cookies, so another site cannot call on a browser's behalf."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from dashboard.actions.access import people
from dashboard.actions.permissions import Permission, require
from dashboard.store.audit import Actor


class TokenRequest(HttpRequest):
    auth: Actor


class Bearer(HttpBearer):
    """A route that writes names its action's permission, so that a forbidden request's body is never parsed."""

    def __init__(self, permission: Permission | None = None) -> None:
        super().__init__()
        self._permission = permission

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        actor = people.token_actor(token)
        if actor and self._permission:
            require(actor, self._permission)
        return actor
