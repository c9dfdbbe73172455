"""Who may do what. Every action checks here first, and pages ask here before they show a control."""

from enum import Enum

from django.contrib.auth.models import AnonymousUser

from dashboard.actions.errors import Forbidden
from dashboard.store.audit import Actor
from dashboard.store.models import Role, User

_ADMINS = (Role.ADMIN,)
_APPROVERS = (Role.APPROVER, Role.ADMIN)


class Permission(Enum):
    """What it allows, the roles that have it, and the types of automatic actor that have it."""

    DECIDE = "approve or deny calls", _APPROVERS, ("rule", "deadline")
    ANSWER = "give a custom tool its result", _APPROVERS, ("deadline",)
    WITHDRAW = "withdraw decisions", _APPROVERS
    HOLD = "hold and release calls", _APPROVERS
    ADD_NOTES = "add notes", _APPROVERS
    FREEZE = "freeze agents, or lift a freeze", _APPROVERS
    STEER = "start and steer sessions", _APPROVERS
    ACKNOWLEDGE = "acknowledge what needs attention", _APPROVERS
    REVEAL = "reveal credentials", _APPROVERS
    DOWNLOAD = "download output files", _APPROVERS
    IMPORT = "import sessions", _APPROVERS
    CHANGE_SESSION_RULES = "allow calls for a session", _APPROVERS
    CREATE_AGENTS = "create agents", _ADMINS
    CREATE_ENVIRONMENTS = "create an environment", _ADMINS
    CHANGE_RULES = "change rules", _ADMINS
    CHANGE_THRESHOLDS = "change the thresholds", _ADMINS
    PURGE = "purge credentials", _ADMINS
    MANAGE_PEOPLE = "manage people", _ADMINS
    MANAGE_GROUPS = "manage groups", _ADMINS
    REVIEW = "review suspended rules and tokens", _ADMINS
    CHANGE_WORKSPACE = "change the workspace", _ADMINS
    TEST_ALERTS = "send a test alert", _ADMINS
    MARK_RESTORED = "mark the database as restored", _ADMINS

    def __init__(self, description: str, roles: tuple[Role, ...], actor_types: tuple[str, ...] = ()) -> None:
        self.description = description
        self.roles = roles
        self.actor_types = actor_types


def may(who: Actor | User | AnonymousUser, permission: Permission) -> bool:
    if isinstance(who, AnonymousUser):
        return False
    if isinstance(who, Actor) and who.type != "user":
        # "system" is the server or its command line, which can write to the database anyway.
        return who.type == "system" or who.type in permission.actor_types
    return who.role in permission.roles


def require(who: Actor | User | AnonymousUser, permission: Permission) -> None:
    if not may(who, permission):
        roles = " and ".join(f"{role}s" for role in permission.roles)
        raise Forbidden(f"Only {roles} can {permission.description}.")
