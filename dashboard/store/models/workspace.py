from django.db import models

from dashboard.store.database.prepared import Prepared
from dashboard.store.models.fields import StorableTextField
from dashboard.trace.workspace import KeyCheck


class Workspace(models.Model):
    """One row: what the followers last knew of the API."""

    upstream_id = StorableTextField(default="", help_text="The API's id of the workspace, once it has sent one.")
    synced_at = models.DateTimeField(null=True, help_text="The last good poll.")
    swept_at = models.DateTimeField(null=True, help_text="When the last complete sweep of all sessions began.")
    sweep_lag_seconds = models.IntegerField(
        db_default=0, default=0, help_text="How long sweeps can take to notice that a session woke."
    )
    overdue_at = models.DateTimeField(null=True, help_text="When the next good poll would be late.")
    problem = StorableTextField(default="")
    dialect = StorableTextField(default="", help_text="The dialect that the server was found to speak.")
    discoverer = StorableTextField(default="", help_text="The follower that polls and sweeps.")
    reads = models.BigIntegerField(default=0, help_text="All that followers have ever made.")
    delivery_failures = models.BigIntegerField(default=0, help_text="Tries to send a decision that failed, ever.")

    @classmethod
    def get(cls) -> "Workspace":
        return next(iter(_WORKSPACE.models()), None) or cls(pk=1)


class Follower(models.Model):
    """A running follower. Its leases last as long as it keeps moving `alive_until`."""

    id = StorableTextField(primary_key=True)
    alive_until = models.DateTimeField()
    open_streams = models.IntegerField(default=0)
    key_check = StorableTextField(default=KeyCheck.PENDING.value, help_text="It gets no lease until this has passed.")
    key_workspace_id = StorableTextField(default="", help_text="The workspace that the API names for its key.")


class ReadTokens(models.Model):
    """One row: the read budget's bucket, when several processes share it. Times are seconds since the epoch."""

    tokens = models.FloatField(default=0)
    filled_at = models.FloatField(default=0)
    paused_until = models.FloatField(default=0)
    pause_cause = StorableTextField(default="")


class ReadHint(models.Model):
    """A session that a webhook named, and that has not been read since. It may not be stored, or not exist."""

    session_id = StorableTextField(primary_key=True)
    received_at = models.DateTimeField()
    due_at = models.DateTimeField()


_WORKSPACE = Prepared(lambda: Workspace.objects.filter(pk=1))
