from django.db import models
from django.utils import timezone

from dashboard.store.models.fields import StorableTextField


class Submission(models.Model):
    """One write to the API. Its key comes with the form, so that a second click finds the first."""

    key = StorableTextField(primary_key=True)
    made_at = models.DateTimeField(auto_now_add=True, db_index=True)
    entry = models.BigIntegerField(default=0, help_text="The number of the audit entry that records the attempt.")
    alive_at = models.DateTimeField(default=timezone.now, help_text="Renewed while the sender waits for the API.")
    raw_reply = StorableTextField(default="", help_text="The API's reply, once it has come.")
    problem = StorableTextField(default="")
    status = models.IntegerField(default=0, help_text="The HTTP status that goes with `problem`.")
