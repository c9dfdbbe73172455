from datetime import datetime

from django.db import models

from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Event, Session
from dashboard.trace.events import QUEUED
from dashboard.trace.fields import from_stamp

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
