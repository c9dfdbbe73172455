"""Links that work once: an invitation to choose a password, and the command line's way in without one."""

import secrets
from datetime import timedelta

from axes.utils import reset as reset_lockout
from django.conf import settings
from django.core import signing
from django.utils import timezone

from dashboard.actions.access import people
from dashboard.actions.errors import Conflict, NotFound
from dashboard.actions.permissions import Permission, require
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce
from dashboard.store.models import SignInLink, User

MAX_INVITATION_AGE = timedelta(days=3)
MAX_SIGN_IN_LINK_AGE = timedelta(minutes=15)
DEAD_LINK = "It was used already, has expired, or is incomplete. Sign in, or ask an admin for a new one."


def add_and_invite(actor: Actor, name: str, role: str) -> SignInLink:
    require(actor, Permission.MANAGE_PEOPLE)
    with audit.exclusively():
        return invite(actor, people.add_user(actor, name, role, None).username)


def invite(actor: Actor, name: str) -> SignInLink:
    """A password that they already have works until they use the link."""
    require(actor, Permission.MANAGE_PEOPLE)
    if not settings.THREADBOARD_PASSWORD_LOGIN:
        raise Conflict("Password login is off, so an invitation would not work.")
    with audit.exclusively():
        user = people.find(name)
        people.check_may_set_password(user, by=actor)
        audit.record(actor, "invitation.created", person=user.username)
        return _replace_link(user, MAX_INVITATION_AGE, sets_password=True)


def add_sign_in_link(name: str) -> SignInLink:
    """Only for the command line, since it lets its holder act as that person."""
    with audit.exclusively():
        user = people.find(name)
        audit.record(people.COMMAND_LINE, "sign_in_link.created", person=user.username)
        return _replace_link(user, MAX_SIGN_IN_LINK_AGE, sets_password=False)


def token_of(link: SignInLink) -> str:
    return _signer().sign(link.nonce)


def open_invitation(user: User) -> SignInLink | None:
    return SignInLink.objects.filter(user=user, sets_password=True, expires_at__gt=timezone.now()).first()


def find(token: str) -> SignInLink | None:
    try:
        nonce = _signer().unsign(token)
    except signing.BadSignature:
        return None
    link = SignInLink.objects.select_related("user").filter(nonce=nonce, expires_at__gt=timezone.now()).first()
    return None if link and link.sets_password and not settings.THREADBOARD_PASSWORD_LOGIN else link


def use(token: str, password: str = "") -> User:
    """Returns whom to sign in. Of two who use a link at the same moment, one is refused."""
    if (link := find(token)) is None:
        raise NotFound(DEAD_LINK)
    user = link.user
    if link.sets_password:
        people.hash_password(user, password)
    with audit.exclusively():
        deleted, _ = SignInLink.objects.filter(nonce=link.nonce).delete()
        if not deleted:
            raise NotFound(DEAD_LINK)
        audit.record(Actor.person(user), "invitation.accepted" if link.sets_password else "sign_in_link.used")
        if link.sets_password:
            user.save(update_fields=["password"])
            reset_lockout(username=user.username)
            announce(bus.ACCESS)  # Their other logins have ended.
    return user


def _replace_link(user: User, age: timedelta, *, sets_password: bool) -> SignInLink:
    if not user.is_active:
        raise Conflict(f"{user.username} is disabled, so a link would not work.")
    values = {"nonce": secrets.token_hex(16), "sets_password": sets_password, "expires_at": timezone.now() + age}
    return SignInLink.objects.update_or_create(user=user, defaults=values)[0]


def _signer() -> signing.Signer:
    return signing.Signer(salt="sign-in link", sep=".")
