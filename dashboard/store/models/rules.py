import json
from datetime import datetime, timedelta

from django.db import models

from dashboard.store.models.requests import ToolRequest


class RuleAction(models.TextChoices):
    ALLOW = "allow"
    DENY = "deny"
    ASK = "ask", "Always ask"


class RuleQuerySet(models.QuerySet["Rule"]):
    def in_force(self, now: datetime) -> "RuleQuerySet":
        """Empty while the rules are paused."""
        unexpired = models.Q(expires_at=None) | models.Q(expires_at__gt=now)
        paused = models.Exists(Policy.objects.filter(is_paused=True))
        return self.filter(unexpired, ~paused, is_on=True, is_suspended=False).order_by("pk")


class Rule(models.Model):
    """`tool`, `agent`, `mcp_server` and each value of `input` are globs. An empty condition always holds."""

    name = models.TextField()
    action = models.TextField(choices=RuleAction)
    tool = models.TextField()
    agent = models.TextField(default="")
    mcp_server = models.TextField(default="")
    raw_input = models.TextField(default="{}", help_text="Field names and their globs, in ASCII-escaped JSON.")
    session_id = models.TextField(default="")
    expires_at = models.DateTimeField(null=True)
    reason = models.TextField(default="", help_text="What a denial tells the agent.")
    is_on = models.BooleanField(default=True)
    is_suspended = models.BooleanField(default=False, help_text="Until an admin has reviewed it. Allow rules only.")
    version = models.IntegerField(default=1, help_text="Raised by each change. The audit holds every version.")
    changed_by = models.TextField(default="")
    changed_at = models.DateTimeField(auto_now=True)

    objects = RuleQuerySet.as_manager()

    @property
    def input(self) -> dict[str, str]:
        return json.loads(self.raw_input)


class Policy(models.Model):
    """One row: what holds for all automatic decisions."""

    is_paused = models.BooleanField(default=False, help_text="Stops the rules and the deadline.")
    deadline_seconds = models.IntegerField(null=True)
    deadline_reason = models.TextField(default="")
    changed_at = models.DateTimeField(auto_now=True)
    answerable_at = models.DateTimeField(null=True, help_text="The latest time at which a person could answer a call.")
    is_clock_stopped = models.BooleanField(default=False, help_text="Pages are served, but they refuse answers.")

    @classmethod
    def get(cls) -> "Policy":
        return cls.objects.filter(pk=1).first() or cls(pk=1)

    def deadline_of(self, request: ToolRequest) -> datetime | None:
        """People get the whole time, however late the request was found or the deadline was set."""
        if self.is_paused or not self.deadline_seconds or not request.due_at or request.decider_type == "deadline":
            return None
        return max(request.due_at, self.changed_at) + timedelta(seconds=self.deadline_seconds)


class DeadlinePause(models.Model):
    """A time in which nobody could answer a call. It does not count towards the deadline."""

    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()
