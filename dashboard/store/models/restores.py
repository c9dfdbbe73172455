from django.db import models

from dashboard.store.models.fields import StorableTextField


class ReviewCause(models.TextChoices):
    RESTORE = "restore", "This database was restored from a backup."
    WORKSPACE = "workspace", "Threadboard now follows another workspace."


class PendingReview(models.Model):
    """Why rules or tokens are suspended. The row lasts until an admin has reviewed them."""

    cause = StorableTextField(primary_key=True, choices=ReviewCause)
    since = models.DateTimeField(auto_now=True)


class DatabaseIdentity(models.Model):
    """One row, on Postgres only: where this data was at the last start. Restoring a dump puts it elsewhere."""

    value = StorableTextField()
