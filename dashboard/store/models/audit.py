from functools import cached_property
from typing import Any, NoReturn

from django.db import models

from dashboard.runtime.masks import masked
from dashboard.store.models.fields import StorableTextField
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
        """Refused too, since `update_conflicts` could overwrite an entry."""
        raise AppendOnlyError


class AuditEntry(models.Model):
    """One link of the audit chain. It holds names and ids as text, so that it outlives what they name."""

    number = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()
    action = StorableTextField()
    actor_type = StorableTextField()
    actor_name = StorableTextField()
    actor_detail = StorableTextField(help_text="A token's prefix, or a rule's version.")
    session_id = StorableTextField()
    call_id = StorableTextField()
    raw_details = StorableTextField()
    result = StorableTextField(default="", help_text="Copied from the details, for filtering. Not hashed.")
    hash = StorableTextField(help_text="SHA-256 of the previous entry's hash and of this entry.")

    objects = AuditEntryQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["session_id", "number"], name="audit_of_session"),
            models.Index(fields=["session_id", "call_id", "number"], name="audit_of_call"),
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
        """With credentials masked."""
        return masked(self.exact_details, f"a{self.pk}")

    @cached_property
    def exact_details(self) -> Json:
        """Details that were tampered with are still shown: that is when people most need to read the audit."""
        try:
            details = decode(self.raw_details)
        except ValueError:
            details = None
        return details if isinstance(details, dict) else {"unreadable": self.raw_details}


class AuditHead(models.Model):
    """One row: the newest entry, without which a chain that has lost its end would look whole."""

    number = models.BigIntegerField(default=0)
    hash = StorableTextField(default="")
