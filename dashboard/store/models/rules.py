import json
from datetime import datetime, timedelta
from functools import cached_property

from django.db import models
from django.utils import timezone

from dashboard.store.database.prepared import Prepared
from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.requests import ToolRequest

MAX_TICK_GAP = timedelta(seconds=3)
"""When `Policy.answerable_at` has not moved for longer, nobody could answer in that time."""


class RuleAction(models.TextChoices):
    ALLOW = "allow"
    DENY = "deny"
    ASK = "ask", "Always ask"


class RuleQuerySet(models.QuerySet["Rule"]):
    def enabled(self, now: datetime) -> "RuleQuerySet":
        unexpired = models.Q(expires_at=None) | models.Q(expires_at__gt=now)
        return self.filter(unexpired, is_on=True, is_suspended=False).order_by("pk")

    def in_force(self, now: datetime) -> "RuleQuerySet":
        """A pause leaves out the allow rules. Those that protect stay."""
        is_paused = models.Exists(Policy.objects.filter(is_paused=True))
        return self.enabled(now).filter(~models.Q(action=RuleAction.ALLOW) | ~is_paused)

    def with_requirement(self) -> "RuleQuerySet":
        return self.exclude(group="", approvals=1)


class Rule(models.Model):
    """`tool`, `agent`, `mcp_server`, `environment`, and the values of `input` and `metadata` are globs.

    An empty condition always holds.
    """

    name = StorableTextField()
    action = StorableTextField(choices=RuleAction)
    tool = StorableTextField()
    agent = StorableTextField(default="")
    mcp_server = StorableTextField(default="")
    raw_input = StorableTextField(default="{}", help_text="Field names and their globs, in ASCII-escaped JSON.")
    session_id = StorableTextField(default="")
    environment = StorableTextField(db_default="", default="", help_text="Matches its name or its id.")
    raw_metadata = StorableTextField(db_default="{}", default="{}", help_text="Keys and their globs, like `raw_input`.")
    expires_at = models.DateTimeField(null=True)
    reason = StorableTextField(default="", help_text="What a denial tells the agent.")
    group = StorableTextField(db_default="", default="", help_text="The name of the only group that may approve.")
    approvals = models.IntegerField(db_default=1, default=1, help_text="How many different people must approve.")
    is_on = models.BooleanField(default=True)
    is_suspended = models.BooleanField(default=False, help_text="Until an admin has reviewed it. Allow rules only.")
    version = models.IntegerField(default=1, help_text="Raised by each change. The audit holds every version.")
    changed_by = StorableTextField(default="")
    changed_at = models.DateTimeField(auto_now=True)

    objects = RuleQuerySet.as_manager()

    @property
    def input(self) -> dict[str, str]:
        return json.loads(self.raw_input)

    @property
    def metadata(self) -> dict[str, str]:
        return json.loads(self.raw_metadata)

    @property
    def has_requirement(self) -> bool:
        """Whether its calls need more than any one approver. Only an ask rule can say so."""
        return bool(self.group) or self.approvals > 1

    @property
    def needs_context(self) -> bool:
        """Whether it depends on the session's environment or metadata."""
        return bool(self.environment) or self.raw_metadata != "{}"


class Policy(models.Model):
    """One row: the deadline, and the switch that pauses it and the allow rules."""

    is_paused = models.BooleanField(default=False, help_text="Stops the allow rules and the deadline.")
    deadline_seconds = models.IntegerField(null=True)
    deadline_reason = StorableTextField(default="")
    changed_at = models.DateTimeField(auto_now=True)
    answerable_at = models.DateTimeField(null=True, help_text="The latest time at which a person could answer a call.")
    is_clock_stopped = models.BooleanField(default=False, help_text="Pages are served, but they refuse answers.")

    @classmethod
    def get(cls) -> "Policy":
        return next(iter(_POLICY.models()), None) or cls(pk=1)

    @property
    def has_deadline(self) -> bool:
        return bool(self.deadline_seconds) and not self.is_paused

    @property
    def counted_until(self) -> datetime:
        """How far the deadline's clock has run. A deadline after this has not passed, whatever the time is."""
        return max(self.answerable_at or self.changed_at, self.changed_at)

    def deadline_of(self, request: ToolRequest) -> datetime | None:
        """People get the whole time, however late the request was found or the deadline was set."""
        if not self.has_deadline or self.is_clock_stopped or not request.due_at or request.decider_type == "deadline":
            return None
        start = max(request.due_at, self.changed_at)
        deadline = start + timedelta(seconds=self.deadline_seconds or 0)
        for started_at, ended_at in self._pauses:
            if started_at < deadline and ended_at > start:
                deadline += ended_at - max(started_at, start)
        return deadline

    @cached_property
    def _pauses(self) -> list[tuple[datetime, datetime]]:
        """Oldest first, with the one that is still going on, if any."""
        ended = DeadlinePause.objects.filter(ended_at__lte=self.counted_until).order_by("started_at")
        now = timezone.now()
        is_late = self.answerable_at and now - self.counted_until > MAX_TICK_GAP
        ongoing = [(self.counted_until, now)] if is_late else []
        return [*ended.values_list("started_at", "ended_at"), *ongoing]


class DeadlinePause(models.Model):
    """A time in which nobody could answer a call. It does not count towards the deadline."""

    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()


_POLICY = Prepared(lambda: Policy.objects.filter(pk=1))
