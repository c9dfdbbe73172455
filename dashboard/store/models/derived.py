"""What is worked out from events in the background, and can be made again from them.

Totals are by session and quarter of an hour, since every time zone's days begin on one. The first index of each holds
all that the overview reads.
"""

from datetime import datetime

from django.db import models

from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Event, Session
from dashboard.trace.events import QUEUED
from dashboard.trace.fields import from_stamp

QUARTER = 15 * 60 * 1_000_000
"""In microseconds. A row's `quarter` is a stamp divided by this."""
_FILTERED = ("tool_name", "outcome", "agent_name", "decider_name", "writes")


class CallOutcome(models.TextChoices):
    OK = "ok", "Done"
    FAILED = "failed"
    DENIED = "denied"
    INTERRUPTED = "interrupted"
    OPEN = "open"


def _index_by(column: str) -> models.Index:
    """It also holds the other filters' columns, so that two filters that rarely meet are tested without the rows."""
    others = [other for other in _FILTERED if other != column]
    return models.Index(fields=[column, "position", "event", *others], name=f"call_by_{column}")


class ToolCall(models.Model):
    """A tool call, once however many logs have it, and how it ended. `dashboard.derived` fills it behind ingest."""

    event = models.OneToOneField(Event, models.CASCADE, primary_key=True, related_name="+")
    session = models.ForeignKey(Session, models.CASCADE, related_name="calls", db_index=False)
    call_id = StorableTextField()
    thread_id = StorableTextField(help_text="Empty for the coordinator.")
    agent_name = StorableTextField()
    tool_name = StorableTextField()
    position = models.BigIntegerField()
    writes = models.BooleanField(help_text="It may change something.")
    outcome = StorableTextField(choices=CallOutcome)
    seconds = models.FloatField(null=True, help_text="From its approval, if it needed one, to its result.")
    decider_type = StorableTextField(help_text="A request's, `outside` or `policy`. Empty while nobody has decided.")
    decider_name = StorableTextField()

    class Meta:
        indexes = [
            models.Index(fields=["position", "event"], name="call_in_order"),
            models.Index(fields=["session", "position", "event"], name="call_of_session"),
            models.Index(fields=["session", "outcome", "position", "event"], name="call_of_session_by_outcome"),
            *map(_index_by, _FILTERED),
        ]

    @property
    def at(self) -> datetime | None:
        return None if self.position == QUEUED else from_stamp(self.position)

    @property
    def decided_by(self) -> dict[str, str] | None:
        return {"type": self.decider_type, "name": self.decider_name} if self.decider_type else None


class Credit(models.TextChoices):
    """Whether a cost goes under the session's agent, or under the agent of the thread that spent it."""

    SESSION = "session"
    THREAD = "thread"


class Spending(models.Model):
    """Every cent is here once for each `credit`."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    credit = StorableTextField(choices=Credit)
    quarter = models.BigIntegerField()
    agent_name = StorableTextField()
    cents = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["credit", "quarter", "agent_name", "cents", "session"], name="spending_by_time")
        ]


class CallCount(models.Model):
    session = models.ForeignKey(Session, models.CASCADE, related_name="+", db_index=False)
    quarter = models.BigIntegerField()
    tool_name = StorableTextField()
    calls = models.IntegerField()
    failed = models.IntegerField()
    denied = models.IntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["quarter", "tool_name", "calls", "failed", "denied", "session"], name="count_by_time"),
            models.Index(fields=["session", "quarter"], name="count_of_session"),
        ]


class MergedTimeline(models.Model):
    """A long session's merged spans, made in the background so that its page need not read every event."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="merged_timeline")
    change = models.BigIntegerField(help_text="The session's change number before its events were read.")
    made_at = models.DateTimeField()
    raw = StorableTextField(help_text="Each thread's spans, in JSON.")
