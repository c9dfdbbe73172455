"""Adds people and their API tokens."""

import hashlib
import secrets

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from dashboard.actions.errors import Conflict, Invalid, NotFound
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.models import ApiToken, Role, User
from dashboard.store.transactions import writing
from dashboard.trace.fields import storable

COMMAND_LINE = Actor("system", "the command line")
DEMO_ADMIN = "demo"

_SETUP_LINK = Actor("system", "the setup link")
_PREFIX_LENGTH = 11


def admin_exists() -> bool:
    return User.objects.filter(role=Role.ADMIN).exists()


def add_user(actor: Actor, name: str, role: str, password: str) -> User:
    return _save(actor, _prepare(name, role, password))


def add_first_admin(name: str, password: str) -> User:
    user = _prepare(name, Role.ADMIN, password)
    with writing():
        # Count afterwards: writing the audit entry has by then made any rival wait, on every database.
        _save(_SETUP_LINK, user)
        if User.objects.filter(role=Role.ADMIN).count() > 1:
            raise Conflict("An admin already exists.")
    return user


def ensure_demo_admin() -> None:
    """This person has no password: only the demo's link signs in as them."""
    if not User.objects.filter(username=DEMO_ADMIN).exists():
        user = User(username=DEMO_ADMIN, role=Role.ADMIN)
        user.set_unusable_password()
        _save(audit.SYSTEM, user)


def add_token(actor: Actor, name: str) -> str:
    """Returns the token, which cannot be read again."""
    owner = User.objects.filter(username=storable(User.normalize_username(name))).first()
    if owner is None:
        raise NotFound(f"There is nobody named {name!r}. Add them with `threadboard add_user`.")
    if not owner.is_active:
        raise Conflict(f"{owner.username} is disabled, so a token would not work.")
    secret = f"tb_{secrets.token_urlsafe(36)}"
    with writing():
        token = ApiToken.objects.create(owner=owner, digest=_digest(secret), prefix=secret[:_PREFIX_LENGTH])
        audit.record(actor, "token.added", person=owner.username, token=token.prefix)
    return secret


def find_token(secret: str) -> ApiToken | None:
    return ApiToken.objects.select_related("owner").filter(digest=_digest(secret), owner__is_active=True).first()


def _digest(secret: str) -> str:
    # A token is too random to guess, so a fast hash is enough.
    return hashlib.sha256(storable(secret).encode()).hexdigest()


def _prepare(name: str, role: str, password: str) -> User:
    """Hashing is slow, so it happens before the transaction."""
    user = User(username=User.normalize_username(name), role=role)
    if storable(password) != password:
        raise Invalid("The password has a character that cannot be typed into the sign-in form.")
    try:
        user.clean_fields(exclude=["password"])
    except ValidationError as error:
        if "role" in error.message_dict:
            raise Invalid(f"The role must be one of {', '.join(Role.values)}.") from None
        raise Invalid("A name has 1 to 150 letters, digits and @ . + - _ characters, and no spaces.") from None
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    user.set_password(password)
    return user


def _save(actor: Actor, user: User) -> User:
    with writing():
        audit.record(actor, "person.added", person=user.username, role=user.role)
        # Names that differ only in case would be hard to tell apart in the audit.
        if User.objects.filter(username__iexact=user.username).exists():
            raise Conflict(f"There is already someone named {user.username}.")
        user.save()
    return user
