from django.db import models

from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Session


class MergedTimeline(models.Model):
    """A long session's merged spans, made in the background so that its page need not read every event."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="merged_timeline")
    change = models.BigIntegerField(help_text="The session's change number before its events were read.")
    made_at = models.DateTimeField()
    raw = StorableTextField(help_text="Each thread's spans, in JSON.")
