from datetime import datetime

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from dashboard.store.database.prepared import Prepared
from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Session


class AttentionKind(models.TextChoices):
    REPEATING = "repeating"
    SILENT = "silent"
    SPENDING = "spending"
    FAILED = "failed"
    OUT_OF_BUDGET = "out_of_budget", "Out of budget"
    BLOCKED = "blocked"
    EXPIRED = "expired"
    UNASKED = "unasked"
    UNDELIVERED = "undelivered"
    NOT_STARTED = "not_started", "Not started"
    SECRET = "secret"


class AttentionQuerySet(models.QuerySet["AttentionItem"]):
    def uncleared(self) -> "AttentionQuerySet":
        return self.filter(cleared_at=None)

    def open(self, now: datetime) -> "AttentionQuerySet":
        """What needs a person now, oldest first."""
        is_awake = models.Q(snoozed_until=None) | models.Q(snoozed_until__lte=now)
        return self.uncleared().filter(is_awake, acknowledged_at=None).order_by("since", "pk")


class AttentionItem(models.Model):
    """One episode of something that needs a person. The row outlives the episode, which is thus raised only once."""

    key = StorableTextField(unique=True, help_text="Names the episode.")
    kind = StorableTextField(choices=AttentionKind)
    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="attention_items")
    thread_id = StorableTextField(default="", help_text="Empty for the coordinator, or the session as a whole.")
    event_id = StorableTextField(default="", help_text="The evidence, if an event shows it.")
    cause = StorableTextField(help_text="Items of one kind and cause are handled together. It is never shown.")
    summary = StorableTextField(help_text="One sentence. It may quote a call or an error.")
    since = models.DateTimeField()
    raised_at = models.DateTimeField(auto_now_add=True)
    cleared_at = models.DateTimeField(null=True, help_text="When its cause was seen to have ended.")

    acknowledged_at = models.DateTimeField(null=True, help_text="Closes it for good. A snooze leaves this null.")
    acknowledged_by = StorableTextField(default="", help_text="Who acknowledged or snoozed it.")
    note = StorableTextField(default="")
    snoozed_until = models.DateTimeField(null=True)
    guarded_at = models.DateTimeField(null=True, help_text="When the guard interrupted it.")
    guard_tries = models.IntegerField(db_default=0, default=0, help_text="Interrupts that failed.")

    objects = AttentionQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["cleared_at", "acknowledged_at", "since"], name="attention_open")]


class AttentionSettings(models.Model):
    """One row: the thresholds, and the guard's switches."""

    repeats = models.IntegerField(default=5, help_text="Equal failures of a call, or of a short cycle of calls.")
    silent_minutes = models.IntegerField(default=15)
    spending_cents_per_hour = models.IntegerField(default=2500)
    budget_percent = models.IntegerField(default=90, help_text="A session that has spent this much nears its budget.")
    undelivered_seconds = models.IntegerField(default=60)
    guards_repeating = models.BooleanField(default=False, help_text="Interrupts a thread that repeats itself.")
    guards_unasked = models.BooleanField(default=False, help_text="Interrupts the session of an unasked call.")
    changed_at = models.DateTimeField(auto_now=True)
    watching_since = models.DateTimeField(db_default=Now(), default=timezone.now, help_text="When detection first ran.")

    @classmethod
    def get(cls) -> "AttentionSettings":
        return next(iter(_SETTINGS.models()), None) or cls(pk=1)


class AttentionProgress(models.Model):
    """How far detection has examined a session. It is a table of its own, so that saving it locks no session."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="attention_progress")
    change = models.BigIntegerField()
    raw_costs = StorableTextField(help_text="Stamps of the last hour, each with the cost by then, in JSON.")


_SETTINGS = Prepared(lambda: AttentionSettings.objects.filter(pk=1))
