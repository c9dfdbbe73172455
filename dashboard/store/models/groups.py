from django.db import models

from dashboard.store.models.people import User

MAX_GROUP_NAME = 80


class Group(models.Model):
    """People whom an ask rule can name as the only ones who may approve its calls."""

    name = models.CharField(max_length=MAX_GROUP_NAME, unique=True)
    members = models.ManyToManyField(User, related_name="approval_groups", blank=True)

    def __str__(self) -> str:
        return self.name
