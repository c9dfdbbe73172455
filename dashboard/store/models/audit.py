from functools import cached_property
from typing import Any, NoReturn

from django.db import models

from dashboard.trace.decoding import decode
from dashboard.trace.fields import Json


class AppendOnlyError(TypeError):
    def __init__(self) -> None:
        super().__init__("An audit entry cannot be changed or removed.")


class AuditEntryQuerySet(models.QuerySet["AuditEntry"]):
    def update(self, **_values: Any) -> NoReturn:
        raise AppendOnlyError

    def delete(self) -> NoReturn:
        raise AppendOnlyError

    def bulk_create(self, *_entries: Any, **_options: Any) -> NoReturn:
        """It can overwrite on a conflict."""
        raise AppendOnlyError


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

    objects = AuditEntryQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["session_id", "number"], name="audit_of_session"),
            models.Index(fields=["action", "number"], name="audit_by_action"),
        ]

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise AppendOnlyError
        options["force_insert"] = True
        super().save(**options)

    def delete(self, *_arguments: Any, **_options: Any) -> NoReturn:
        raise AppendOnlyError

    @cached_property
    def details(self) -> Json:
        """Details that were tampered with are still shown: that is when people most need to read the audit."""
        try:
            details = decode(self.raw_details)
        except ValueError:
            details = None
        return details if isinstance(details, dict) else {"unreadable": self.raw_details}


class AuditHead(models.Model):
    """One row: the newest entry, without which a chain that has lost its end would look whole."""

    number = models.BigIntegerField(default=0)
    hash = models.TextField(default="")
