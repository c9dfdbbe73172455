from django.db import models
from django.utils import timezone

from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.models.fields import StorableTextField

MAX_NOTES = 200
MAX_NOTE_LENGTH = 2_000


class SessionNote(models.Model):
    """What a person wrote about a session. The agent never sees it."""

    # No foreign key: an imported session's row is replaced when the API lists it, and its notes must stay.
    session_id = StorableTextField()
    event_id = StorableTextField(default="", help_text="The event that it is about, if any.")
    author = StorableTextField()
    text = StorableTextField()
    created_at = models.DateTimeField(default=timezone.now)
    change = models.BigIntegerField(default=0, help_text="The session's change number when it was added.")

    class Meta:
        indexes = [models.Index(fields=["session_id"], name="note_of_session")]

    @staticmethod
    def of(session_id: str) -> list["SessionNote"]:
        """Oldest first."""
        return _OF_SESSION.models(session_id=session_id)


_OF_SESSION = Prepared(lambda: SessionNote.objects.filter(session_id=slot("session_id")).order_by("created_at", "pk"))
