"""Each session's totals by quarter of an hour, since every time zone's days begin on one.

`dashboard.derived` fills them behind ingest. The first index of each holds all that the overview reads.
"""

from django.db import models

from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Session

QUARTER = 15 * 60 * 1_000_000
"""In microseconds. A row's `quarter` is a stamp divided by this."""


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
