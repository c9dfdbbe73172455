from django.db import models

from dashboard.store.models.fields import StorableTextField


class Destination(models.Model):
    """The delivery state of one alert URL. The URL holds a secret, so only its hash is kept."""

    digest = StorableTextField(primary_key=True)
    added_at = models.DateTimeField(auto_now_add=True)
    served_url = StorableTextField(default="", help_text="For the links of a process that serves no pages itself.")
    claimed_until = models.DateTimeField(null=True, help_text="A process is sending to it.")
    quiet_until = models.DateTimeField(null=True, help_text="The pause after a message, or before a retry.")
    sent_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    problem = StorableTextField(default="", help_text="Why the last try failed. Never Apprise's own words.")


class AlertKind(models.TextChoices):
    """Besides these, each `AttentionKind` is a kind of alert."""

    WAITING = "waiting"
    SUBAGENT_FAILED = "subagent_failed"
    BLIND = "blind"
    RECOVERED = "recovered"


class AlertStage(models.TextChoices):
    RAISED = "raised"
    REMINDER = "reminder"
    RESOLVED = "resolved"


class Alert(models.Model):
    """One alert for one destination, sent or not. Its unique key keeps it from being raised again until it ends.

    It names its subject without a foreign key, so that it never blocks retention.
    """

    destination = models.ForeignKey(Destination, models.CASCADE, related_name="alerts", db_index=False)
    key = StorableTextField()
    incident = StorableTextField(db_default="", help_text="The key that destinations see. Items of one cause share it.")
    kind = StorableTextField()
    stage = StorableTextField(choices=AlertStage, default=AlertStage.RAISED.value, db_default=AlertStage.RAISED.value)
    request_id = models.BigIntegerField(null=True)
    item_id = models.BigIntegerField(null=True)
    session_id = StorableTextField(default="")
    detail = StorableTextField(default="", help_text="The session's name, or what is wrong if it has no session.")
    raised_at = models.DateTimeField(auto_now_add=True)
    tries = models.IntegerField(default=0)
    is_done = models.BooleanField(default=False, help_text="Sent, given up, or no longer needed.")
    was_sent = models.BooleanField(default=False, db_default=False, help_text="Its end must be announced too.")
    has_ended = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["destination", "key"], condition=models.Q(has_ended=False), name="alert_once"
            )
        ]
        indexes = [
            models.Index(fields=["destination", "request_id"], name="alert_of_request"),
            models.Index(fields=["destination", "item_id"], name="alert_of_item"),
            models.Index(fields=["destination", "kind"], name="alert_of_kind"),
            models.Index(fields=["destination"], name="alert_unsent", condition=models.Q(is_done=False)),
        ]
