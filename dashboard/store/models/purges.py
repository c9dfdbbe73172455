from django.db import models
from django.utils import timezone

from dashboard.store.models.fields import StorableTextField


class Purge(models.Model):
    """Credentials that are erased from all that is stored, and from all that arrives later."""

    kinds = StorableTextField(help_text="In words.")
    salt = StorableTextField(help_text="The same in every row, so that a text is hashed once for all.")
    raw_digests = StorableTextField(help_text="Pairs of a length and a salted hash, in JSON.")
    raw_cuts = StorableTextField(help_text="The same for the credentials' starts. Emptied once every table is read.")
    started_by = StorableTextField()
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    stage = StorableTextField(default="", help_text="The table that it is reading, or a later step.")
    raw_last_key = StorableTextField(default="null", help_text="Of the last row read in that table, in JSON.")
    last_event = models.BigIntegerField(default=0, help_text="Later events were erased as they arrived.")
    erased_rows = models.IntegerField(default=0)
    problem = StorableTextField(default="", help_text="What it is waiting for.")
    was_vacuumed = models.BooleanField(default=False)
