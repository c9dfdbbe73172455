from django.db import models


class Alert(models.Model):
    """Something that people have been told, or are about to be. Its key makes that happen once, across restarts."""

    key = models.TextField(unique=True)
    raised_at = models.DateTimeField()
    raw_content = models.TextField(help_text="What to say, in ASCII-escaped JSON.")


class Destination(models.Model):
    """How alerts to one URL fare. The URL holds a secret, so only its hash is kept."""

    digest = models.TextField(primary_key=True)
    last_alert = models.BigIntegerField(default=0, help_text="Alerts up to this one are sent or given up.")
    sent_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    problem = models.TextField(default="")
