from typing import ClassVar

from django.contrib.auth.models import AbstractUser, UserManager
from django.db import models
from django.utils import timezone

from dashboard.store.models.fields import StorableTextField

MAX_GROUP_NAME = 80


class Role(models.TextChoices):
    """From the lowest to the highest."""

    VIEWER = "viewer"
    APPROVER = "approver"
    ADMIN = "admin"


NO_ACCESS = ""
"""In place of a role, for someone whom the sign-on provider knows but nobody has let in."""


def rank(role: str) -> int:
    return [NO_ACCESS, *Role.values].index(role)


class People(UserManager["User"]):
    use_in_migrations = False

    def names_like(self, name: str) -> list[str]:
        """The stored names that differ at most in letter case. SQLite's `iexact` knows only ASCII letters."""
        folded = name.casefold()
        return [stored for stored in self.values_list("username", flat=True) if stored.casefold() == folded]

    def stored_name(self, typed: str) -> str | None:
        """Old databases can hold both `admin` and `Admin`. Each is then found only by its exact spelling."""
        names = self.names_like(typed)
        return typed if typed in names else names[0] if len(names) == 1 else None

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username=self.stored_name(username or ""))


class User(AbstractUser):
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER, blank=True)
    issuer = StorableTextField(default="", db_default="", blank=True, help_text="The sign-on provider, if any.")
    subject = StorableTextField(default="", db_default="", blank=True, help_text="The provider's id for them.")
    role_follows_claim = models.BooleanField(default=False, db_default=False)

    objects: ClassVar[People] = People()

    class Meta:
        verbose_name, verbose_name_plural = "user", "users"
        constraints = [
            models.UniqueConstraint(
                fields=["issuer", "subject"], condition=~models.Q(subject=""), name="one_person_per_subject"
            )
        ]


class SignInLink(models.Model):
    """Works once. The link holds the nonce and its signature, so the database alone does not give it away."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    nonce = models.CharField(max_length=64, unique=True)
    sets_password = models.BooleanField(help_text="True for an invitation. Otherwise it only signs in.")
    expires_at = models.DateTimeField()


class ApiToken(models.Model):
    """Only the hash is kept, and a prefix by which people tell tokens apart."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    prefix = StorableTextField()
    is_suspended = models.BooleanField(default=False, help_text="By a restore, until an admin has reviewed it.")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    max_role = models.CharField(max_length=16, choices=Role, default=Role.ADMIN, db_default=Role.ADMIN)

    @property
    def role(self) -> str:
        return min(self.owner.role, self.max_role, key=rank)

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Group(models.Model):
    """People whom an ask rule can name as the only ones who may approve its calls."""

    name = models.CharField(max_length=MAX_GROUP_NAME, unique=True)
    members = models.ManyToManyField(User, related_name="approval_groups", blank=True)

    def __str__(self) -> str:
        return self.name
