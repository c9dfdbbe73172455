"""What one person leaves for the next: notes and freezes."""

from django.db import models
from django.utils import timezone

from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.models.context import Environment
from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Session, Thread
from dashboard.trace.fields import encode
from dashboard.trace.status import Status

MAX_NOTES = 200
MAX_NOTE_LENGTH = 2_000


class Freeze(models.Model):
    """Stops the matching sessions. Lifting it deletes the row. An empty condition always holds."""

    agent = StorableTextField(default="", help_text="An exact name, or the id of a session's own agent.")
    environment_id = StorableTextField(default="")
    reason = StorableTextField()
    created_by = StorableTextField()
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def condition(self) -> models.Q:
        """On sessions."""
        condition = models.Q(imported=False)
        if self.environment_id:
            condition &= models.Q(environment_id=self.environment_id)
        if self.agent:
            is_agent = models.Q(agent_name=self.agent)
            if self.agent.startswith("agent_"):  # Only a thread's object has its agent's id.
                is_agent |= models.Q(raw__contains=f'"id":{encode(self.agent)}')
            threads = Thread.objects.filter(is_agent, session=models.OuterRef("pk"))
            is_subagent = models.Q(models.Exists(threads.exclude(status=Status.TERMINATED)))
            condition &= models.Q(agent_name=self.agent) | models.Q(agent_id=self.agent) | is_subagent
        return condition

    @property
    def subject(self) -> str:
        """What is frozen, in words."""
        parts = [f"the agent {self.agent}"] if self.agent else []
        if self.environment_id:
            name = Environment.objects.filter(pk=self.environment_id).values_list("name", flat=True).first()
            parts.append(f"the environment {name or self.environment_id}")
        return " in ".join(parts) or "everything"


class FreezeInterrupt(models.Model):
    """The interrupt of a frozen session's latest turn. Freezes that overlap share it."""

    session = models.OneToOneField(Session, models.CASCADE, related_name="freeze_interrupt")
    attempt = models.IntegerField(default=0, help_text="Names the write, so that only one process sends it.")
    seen_stamp = models.BigIntegerField(help_text="A time on the API's clock at which this turn was under way.")
    is_sent = models.BooleanField(default=False)
    has_stopped = models.BooleanField(default=False)
    failures = models.IntegerField(default=0)
    problem = StorableTextField(default="", help_text="Why the last try failed.")
    retry_at = models.DateTimeField(default=timezone.now)


class SessionNote(models.Model):
    """What a person wrote about a session. The agent never sees it."""

    # No foreign key: an imported session's row is replaced when the API lists it, and its notes must stay.
    session_id = StorableTextField()
    event_id = StorableTextField(default="", help_text="The event that it is about, if any.")
    author = StorableTextField()
    text = StorableTextField()
    created_at = models.DateTimeField(default=timezone.now)
    change = models.BigIntegerField(default=0, help_text="The session's change number when it was added.")

    class Meta:
        indexes = [models.Index(fields=["session_id"], name="note_of_session")]

    @staticmethod
    def of(session_id: str) -> list["SessionNote"]:
        """Oldest first."""
        return _OF_SESSION.models(session_id=session_id)


_OF_SESSION = Prepared(lambda: SessionNote.objects.filter(session_id=slot("session_id")).order_by("created_at", "pk"))
