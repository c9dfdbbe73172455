from django.contrib.auth.models import AbstractUser
from django.db import models

from dashboard.store.models.fields import StorableTextField


class Role(models.TextChoices):
    VIEWER = "viewer"
    APPROVER = "approver"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)


class ApiToken(models.Model):
    """Acts with its owner's role. Only the hash is kept, and a prefix by which people tell tokens apart."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    prefix = StorableTextField()
    is_suspended = models.BooleanField(default=False, help_text="By a restore, until an admin has reviewed it.")
    created_at = models.DateTimeField(auto_now_add=True)
