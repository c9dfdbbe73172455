from django.db import models


class Submission(models.Model):
    """One write to the API. Its key comes with the form, so that a second click finds the first."""

    key = models.TextField(primary_key=True)
    made_at = models.DateTimeField(auto_now_add=True, db_index=True)
    raw_reply = models.TextField(default="", help_text="The API's reply, once it has come.")
    problem = models.TextField(default="")
    status = models.IntegerField(default=0, help_text="The HTTP status that goes with `problem`.")
