"""Manages people, their passwords and their API tokens."""

import base64
import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from axes.utils import reset as reset_lockout
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session as Login
from django.core.exceptions import ValidationError
from django.utils import timezone

from dashboard.actions.access.groups import changing_approvers
from dashboard.actions.errors import ActionError, Conflict, Invalid, NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce
from dashboard.store.models import ApiToken, Role, SignInLink, User
from dashboard.store.models.people import NO_ACCESS, rank
from dashboard.trace.fields import storable

COMMAND_LINE = Actor("system", "the command line")
DEMO_ADMIN = "demo"
TOKEN_NEEDED = "Send `Authorization: Bearer TOKEN`, with a token from `threadboard add_token`."
MAX_TOKEN_DAYS = 3650
MAX_TIME_SINCE_SIGN_ON = timedelta(days=30)
"""The provider does not tell us when someone leaves, so their tokens stop this long after their last sign-in."""

_SETUP_LINK = Actor("system", "the setup link")
_PREFIX_LENGTH = 11
_TOKEN_BYTES = 36


class UnusableToken(ActionError):
    """The token is known, so its holder may be told why it does not work."""

    status = 401


def admin_exists() -> bool:
    return User.objects.filter(role=Role.ADMIN).exists()


def add_user(actor: Actor, name: str, role: str, password: str | None) -> User:
    """Someone who is added with no password needs a link to get in."""
    require(actor, Permission.MANAGE_PEOPLE)
    return _save(actor, _new_user(name, role, password))


def add_first_admin(name: str, password: str) -> User:
    user = _new_user(name, Role.ADMIN, password)
    with audit.exclusively():
        if admin_exists():
            raise Conflict("An admin already exists.")
        return _save(_SETUP_LINK, user)


def ensure_demo_admin() -> None:
    """This person has no password: only the demo's link signs in as them."""
    if not User.objects.filter(username=DEMO_ADMIN).exists():
        _save(audit.SYSTEM, _new_user(DEMO_ADMIN, Role.ADMIN, None))


def change_role(actor: Actor, name: str, role: str) -> None:
    require(actor, Permission.MANAGE_PEOPLE)
    _check_role(role)
    with _changing(name) as user:
        if role != user.role:
            if user.role_follows_claim:
                raise Conflict(f"The sign-on provider sets the role of {user.username}. Change it there.")
            _refuse_if_last_admin(actor, user)
            previous = user.role or "no access"
            audit.record(actor, "person.role_changed", person=user.username, role=role, previous_role=previous)
            user.role = role
            user.save(update_fields=["role"])


def disable(actor: Actor, name: str) -> None:
    require(actor, Permission.MANAGE_PEOPLE)
    with _changing(name) as user:
        if user.is_active:
            _refuse_if_last_admin(actor, user)
            audit.record(actor, "person.disabled", person=user.username)
            user.is_active = False
            user.save(update_fields=["is_active"])
            _end_logins(user)
            SignInLink.objects.filter(user=user).delete()


def enable(actor: Actor, name: str) -> None:
    require(actor, Permission.MANAGE_PEOPLE)
    with _changing(name) as user:
        if not user.is_active:
            audit.record(actor, "person.enabled", person=user.username)
            user.is_active = True
            user.save(update_fields=["is_active"])


def remove(actor: Actor, name: str) -> None:
    require(actor, Permission.MANAGE_PEOPLE)
    with _changing(name) as user:
        _refuse_if_last_admin(actor, user)
        tokens = list(user.tokens.values_list("prefix", flat=True))
        audit.record(actor, "person.removed", person=user.username, role=user.role, tokens=tokens)
        user.delete()


def set_password(actor: Actor, name: str, password: str) -> None:
    """Sets another person's password. Their logins end, since Django ties each login to the password."""
    require(actor, Permission.MANAGE_PEOPLE)
    user = find(name)
    check_may_set_password(user, by=actor)
    hash_password(user, password)
    with _changing(name) as stored:
        audit.record(actor, "password.set", person=stored.username)
        User.objects.filter(pk=stored.pk).update(password=user.password)
        _after_new_password(stored)


def check_may_set_password(user: User, by: Actor) -> None:
    if by.is_person(user.username):
        raise Invalid("Change your own password under “Password and tokens”, which asks for the current one.")
    _refuse_if_signed_on(user)


def change_password(user: User, new: str) -> None:
    """Changes a person's own password. The caller has checked the current one."""
    _refuse_if_signed_on(user)
    checked = user.password
    hash_password(user, new)
    with _changing(user.username) as stored:
        if stored.password != checked:
            raise Conflict("Your password has just been changed elsewhere.")
        audit.record(Actor.person(user), "password.changed", person=user.username)
        user.save(update_fields=["password"])
        _after_new_password(user)


def add_token(actor: Actor, name: str, entropy: bytes | None = None, *, role: str = "", days: int | None = None) -> str:
    """Returns the token, which is not stored. It is random, unless the caller gives the `entropy` to make it from."""
    _require_owner_or_admin(actor, name)
    if role:
        _check_role(role)
    if days is not None and not 1 <= days <= MAX_TOKEN_DAYS:
        raise Invalid(f"A token can last from 1 to {MAX_TOKEN_DAYS:,} days.")
    secret = token_from(entropy or secrets.token_bytes(_TOKEN_BYTES))
    with audit.exclusively():
        owner = find(name)
        if not owner.is_active:
            raise Conflict(f"{owner.username} is disabled, so a token would not work.")
        if owner.role == NO_ACCESS:
            raise Conflict(f"{owner.username} has no access, so a token would not work.")
        if rank(role) > rank(owner.role):
            raise Invalid(f"A token cannot have a higher role than its owner, and {owner.username} is {owner.role}.")
        token = ApiToken.objects.create(
            owner=owner,
            digest=_digest(secret),
            prefix=secret[:_PREFIX_LENGTH],
            max_role=role or Role.ADMIN,
            expires_at=timezone.now() + timedelta(days=days) if days else None,
        )
        limits: dict[str, Any] = {key: value for key, value in {"role": role, "days": days}.items() if value}
        audit.record(actor, "token.added", person=owner.username, token=token.prefix, **limits)
    return secret


def token_from(entropy: bytes) -> str:
    return f"tb_{base64.urlsafe_b64encode(entropy[:_TOKEN_BYTES]).decode()}"


def revoke_token(actor: Actor, name: str, prefix: str) -> None:
    _require_owner_or_admin(actor, name)
    with audit.exclusively():
        owner = find(name)
        revoked, _ = owner.tokens.filter(prefix=prefix).delete()
        if not revoked:
            raise NotFound(f"{owner.username} has no such token. It may have been revoked already.")
        audit.record(actor, "token.revoked", person=owner.username, token=prefix)


def token_actor(secret: str) -> Actor | None:
    """Who acts with this API token, if it is valid. Raises `UnusableToken`."""
    token = (
        ApiToken.objects.select_related("owner").filter(digest=_digest(secret.strip()), owner__is_active=True).first()
    )
    if token is None:
        return None
    owner = token.owner
    if token.is_expired:
        raise UnusableToken(f"This token expired at {token.expires_at:%Y-%m-%d %H:%M} UTC. Create a new one.")
    if token.is_suspended:
        raise UnusableToken(
            "This token is suspended, because the database was restored from a backup. "
            "It works again once an admin has reviewed it at /review/."
        )
    if owner.role == NO_ACCESS:
        raise UnusableToken("This token's owner has no access. Ask an admin for a role.")
    if owner.subject and (owner.last_login or owner.date_joined) < timezone.now() - MAX_TIME_SINCE_SIGN_ON:
        days = MAX_TIME_SINCE_SIGN_ON.days
        raise UnusableToken(f"This token's owner has not signed in for {days} days. It works again once they do.")
    return Actor.person(owner, token)


def _refuse_if_signed_on(user: User) -> None:
    """A password would let them in after the provider has stopped doing so."""
    if user.subject:
        raise Invalid(f"{user.username} signs in through the sign-on provider, and so has no password.")


def _after_new_password(user: User) -> None:
    reset_lockout(username=user.username)
    SignInLink.objects.filter(user=user).delete()


def _require_owner_or_admin(actor: Actor, owner: str) -> None:
    if not actor.is_person(owner):
        require(actor, Permission.MANAGE_PEOPLE)


def _digest(secret: str) -> str:
    # A token is too random to guess, so a fast hash is enough.
    return hashlib.sha256(storable(secret).encode()).hexdigest()


def find(name: str) -> User:
    user = User.objects.filter(username=storable(User.normalize_username(name))).first()
    if user is None:
        raise NotFound(f"There is nobody named {name!r}. Add them with `threadboard add_user`.")
    return user


@contextmanager
def _changing(name: str) -> Iterator[User]:
    """One change at a time, so that two admins cannot each remove the other. Open pages then check their access."""
    with changing_approvers():
        yield find(name)
        announce(bus.ACCESS)


def _refuse_if_last_admin(actor: Actor, leaving: User) -> None:
    if leaving.role != Role.ADMIN or not leaving.is_active:
        return
    others = User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk=leaving.pk)
    if not any(actor.is_person(other.username) or _can_sign_in(other) for other in others):
        raise Conflict(f"{leaving.username} is the last active admin who can sign in. Make another one first.")


def _can_sign_in(user: User) -> bool:
    """Someone who is invited cannot, until they have chosen a password."""
    if user.subject:
        return user.issuer.rstrip("/") == settings.THREADBOARD_OIDC_ISSUER
    return settings.THREADBOARD_PASSWORD_LOGIN and user.has_usable_password()


def _end_logins(user: User) -> None:
    """A disabled person's logins would otherwise work again once the person is enabled."""
    theirs = [login.pk for login in Login.objects.iterator() if login.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Login.objects.filter(pk__in=theirs).delete()


def _check_role(role: str) -> None:
    if role not in Role.values:
        raise Invalid(f"The role must be one of {', '.join(Role.values)}.")


def _new_user(name: str, role: str, password: str | None) -> User:
    _check_role(role)
    user = User(username=User.normalize_username(name), role=role)
    try:
        user.clean_fields(exclude=["password"])
    except ValidationError:
        raise Invalid("A name has 1 to 150 letters, digits and @ . + - _ characters, and no spaces.") from None
    if password is None:
        user.set_unusable_password()
    else:
        hash_password(user, password)
    return user


def hash_password(user: User, password: str) -> None:
    """Hashing is slow, so it happens before the transaction."""
    if storable(password) != password:
        raise Invalid("The password has a character that cannot be typed into the sign-in form.")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    user.set_password(password)


def _save(actor: Actor, user: User) -> User:
    with audit.exclusively():
        # Names that differ only in case would be hard to tell apart in the audit.
        if User.objects.names_like(user.username):
            raise Conflict(f"There is already someone named {user.username}.")
        audit.record(actor, "person.added", person=user.username, role=user.role)
        user.save()
    return user
