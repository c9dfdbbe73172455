from django.db import models


class Workspace(models.Model):
    """One row: what the followers last knew of the API."""

    synced_at = models.DateTimeField(null=True, help_text="The last good poll.")
    swept_at = models.DateTimeField(null=True, help_text="The end of the last sweep of all sessions.")
    overdue_at = models.DateTimeField(null=True, help_text="When the next good poll would be late.")
    problem = models.TextField(default="")
    dialect = models.TextField(default="", help_text="The dialect that the server was found to speak.")
    discoverer = models.TextField(default="", help_text="The follower that polls and sweeps.")

    @classmethod
    def get(cls) -> "Workspace":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class Follower(models.Model):
    """A running follower. Its leases last as long as it keeps moving `alive_until`."""

    id = models.TextField(primary_key=True)
    alive_until = models.DateTimeField()
