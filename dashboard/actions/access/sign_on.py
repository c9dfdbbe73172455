"""Finds or adds the person whom the sign-on provider has vouched for, and makes their access follow its claim."""

import re
from collections.abc import Mapping
from itertools import chain, count
from typing import Any

from django.conf import settings

from dashboard.actions.access.groups import changing_approvers
from dashboard.actions.errors import Forbidden
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce
from dashboard.store.models import AuditEntry, Group, User
from dashboard.store.models.people import MAX_GROUP_NAME, NO_ACCESS, rank
from dashboard.trace.fields import label, mapping

PROVIDER = Actor("system", "the sign-on provider")
MAX_NAME_LENGTH = 100

_NAME_PREFIX = "sso:"  # A local name cannot have a colon, so neither kind can pass for the other.


def sign_on(claims: Mapping[str, Any]) -> User:
    """The caller has verified the claims. Only `iss` and `sub` say who it is."""
    with changing_approvers():
        user = User.objects.filter(issuer=claims["iss"], subject=claims["sub"]).first() or _add(claims)
        if not user.is_active:
            raise Forbidden("Your account is disabled. Ask an admin to enable it.")
        values = _claimed_values(claims)
        _follow_role(user, values)
        _follow_groups(user, values)
    return user


def _add(claims: Mapping[str, Any]) -> User:
    user = User(username=_free_name(claims), role=NO_ACCESS, issuer=claims["iss"], subject=claims["sub"])
    user.set_unusable_password()
    user.save()
    audit.record(Actor.person(user), "person.joined", issuer=user.issuer, subject=user.subject)
    return user


def _free_name(claims: Mapping[str, Any]) -> str:
    """A removed person's name is not given out again, since the audit still knows them by it."""
    email = claims.get("email") if claims.get("email_verified") is True else None
    given = label(email) or label(claims.get("preferred_username")) or claims["sub"]
    name = _NAME_PREFIX + re.sub(r"[^\w@.+-]+", "-", User.normalize_username(given))[:MAX_NAME_LENGTH]
    used = AuditEntry.objects.filter(action="person.joined").values_list("actor_name", flat=True)
    taken = {each.casefold() for each in used}
    candidates = chain([name], (f"{name}-{number}" for number in count(2)))
    return next(each for each in candidates if each.casefold() not in taken)


def _claimed_values(claims: Mapping[str, Any]) -> list[Any]:
    """A claim's name can hold dots, as Auth0's do, or be a path, such as Keycloak's `realm_access.roles`."""
    name = settings.THREADBOARD_OIDC_CLAIM
    value: Any = dict(claims)
    for key in [name] if name in claims else name.split("."):
        value = mapping(value).get(key)
    return value if isinstance(value, list) else [value]


def _follow_role(user: User, values: list[Any]) -> None:
    """A role that an admin gave stays until a mapping matches. One that a mapping gave ends with its claim."""
    matches = [role for role, value in settings.THREADBOARD_OIDC_ROLES if value in values]
    if not (matches or user.role_follows_claim):
        return
    role = max(matches, key=rank, default=NO_ACCESS)
    if role != user.role:
        change = {"role": role or "no access", "previous_role": user.role or "no access"}
        audit.record(PROVIDER, "person.role_changed", person=user.username, **change)
        announce(bus.ACCESS)
    user.role, user.role_follows_claim = role, bool(matches)
    user.save(update_fields=["role", "role_follows_claim"])


def _follow_groups(user: User, values: list[Any]) -> None:
    """Only the groups that a mapping names. One that does not exist is created for its first member."""
    # Groups' names differ by more than their case, so a mapping must not add a second `dba` as `DBA`.
    spelling = {name.casefold(): name for name in Group.objects.values_list("name", flat=True)}
    given = ((name[:MAX_GROUP_NAME], value) for name, value in settings.THREADBOARD_OIDC_GROUPS)
    pairs = [(spelling.setdefault(name.casefold(), name), value) for name, value in given]
    mapped, claimed = {name for name, _ in pairs}, {name for name, value in pairs if value in values}
    current = set(user.approval_groups.filter(name__in=mapped).values_list("name", flat=True))
    if claimed == current:
        return
    joined, left = sorted(claimed - current), sorted(current - claimed)
    audit.record(PROVIDER, "person.groups_changed", person=user.username, joined=joined, left=left)
    user.approval_groups.add(*(Group.objects.get_or_create(name=name)[0] for name in joined))
    user.approval_groups.remove(*Group.objects.filter(name__in=left))
