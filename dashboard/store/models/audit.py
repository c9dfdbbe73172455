import json
from functools import cached_property

from django.db import models

from dashboard.trace.fields import Json


class AuditEntry(models.Model):
    """One link of the audit chain. It holds names and ids as text, so that it outlives what they name."""

    number = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()
    action = models.TextField()
    actor_type = models.TextField()
    actor_name = models.TextField()
    actor_detail = models.TextField(help_text="A token's prefix, or a rule's version.")
    session_id = models.TextField()
    call_id = models.TextField()
    raw_details = models.TextField()
    hash = models.TextField(help_text="SHA-256 of the previous entry's hash and of this entry.")

    class Meta:
        indexes = [
            models.Index(fields=["session_id", "number"], name="audit_of_session"),
            models.Index(fields=["action", "number"], name="audit_by_action"),
        ]

    @cached_property
    def details(self) -> Json:
        return json.loads(self.raw_details)


class AuditHead(models.Model):
    """One row: the newest entry, without which a chain that has lost its end would look whole."""

    number = models.BigIntegerField(default=0)
    hash = models.TextField(default="")
