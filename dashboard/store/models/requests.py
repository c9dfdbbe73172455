import hashlib
import json
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db import models

from dashboard.store.models.fields import StorableTextField
from dashboard.store.models.sessions import Session
from dashboard.trace.decoding import decode
from dashboard.trace.events import OMITTED
from dashboard.trace.fields import Json, encode, label, mapping
from dashboard.trace.requests import Kind
from dashboard.trace.secrets.erasing import PURGED_TEXT, has_marker


class RequestState(models.TextChoices):
    PENDING = "pending"
    SENDING = "sending", "Decided here, and not yet in the API's log"
    ANSWERED = "answered"
    CLOSED = "closed", "Stopped waiting without an answer"


OUTSIDE = ("outside", "outside Threadboard")
"""The type and name of a decider who answered by some other way."""
OPEN_STATES = (RequestState.PENDING, RequestState.SENDING)


class Delivery(models.TextChoices):
    """How far our own decision has got."""

    UNSENT = "unsent", "The API does not have it"
    IN_FLIGHT = "in_flight"
    SLOW = "slow", "In flight, and the reply is late"
    UNKNOWN = "unknown", "No reply came, so the API may have it"
    FAILED = "failed", "The API replied with a server error, and its log did not show the decision afterwards"
    ACCEPTED = "accepted"
    WITHDRAWN = "withdrawn"
    RESTORED = "restored", "It is from a restored backup, and may have been delivered or withdrawn since"


AWAITING_REPLY = (Delivery.IN_FLIGHT, Delivery.SLOW)


@dataclass(frozen=True)
class SentDecision:
    """A decision that may turn up in the API's log. Its fields are those of `ToolRequest`."""

    raw_decision: str
    decider_type: str
    decider_name: str
    decider_detail: str
    decided_at: datetime | None
    first_sent_at: datetime
    sent_event_id: str

    @classmethod
    def read(cls, stored: Json) -> "SentDecision":
        names = "decided_at", "first_sent_at"
        times: Json = {name: datetime.fromisoformat(stored[name]) for name in names if stored[name]}
        return cls(**stored | times)


@dataclass(frozen=True)
class Approval:
    """One person's approval of a call that needs a group, or several people."""

    user_id: int
    """Counts the person. A name can change, or pass to someone else."""
    name: str
    text: str = ""
    """The result that they approve, for a custom tool."""


def fingerprint_of(call: Json) -> str:
    """A hash of the tool, its MCP server and the input. Empty if the input is not stored whole."""
    if "input" in mapping(call.get(OMITTED)) or has_marker(encode(call.get("input"))):
        return ""
    identity = [label(call.get("name")), label(call.get("mcp_server_name")), call.get("input")]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


class ToolRequestQuerySet(models.QuerySet["ToolRequest"]):
    def open(self) -> "ToolRequestQuerySet":
        return self.filter(state__in=OPEN_STATES)

    def inbox(self) -> "ToolRequestQuerySet":
        """Everything that waits for a person, oldest first."""
        return self.open().filter(in_inbox=True).order_by("opened_at", "pk")

    def for_people(self) -> "ToolRequestQuerySet":
        """Leaves out the custom tools that the user's own program answered before they reached the inbox."""
        return self.filter(models.Q(kind=Kind.CONFIRMATION) | models.Q(in_inbox=True) | models.Q(answered_here=True))

    def known(self) -> "ToolRequestQuerySet":
        """Leaves out the open requests that are still held back from the inbox."""
        return self.exclude(state__in=OPEN_STATES, in_inbox=False)


class ToolRequest(models.Model):
    """A tool call that waits, or once waited, for a confirmation or for a custom tool's result."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="requests", db_index=False)
    call_id = StorableTextField()
    kind = StorableTextField()
    thread_id = StorableTextField(help_text="Empty for the coordinator.")
    agent_name = StorableTextField()
    tool_name = StorableTextField()
    raw_call = StorableTextField(help_text="The tool-use event, in ASCII-escaped JSON.")
    fingerprint = StorableTextField(db_default="", default="", help_text="Equal for identical calls.")
    opened_at = models.DateTimeField()
    change = models.BigIntegerField(default=0)

    state = StorableTextField(choices=RequestState, default=RequestState.PENDING)
    in_inbox = models.BooleanField(
        default=False, help_text="False while its answer may be in history not yet read, and until `due_at`."
    )
    due_at = models.DateTimeField(null=True, help_text="When it enters the inbox, once it is known to wait.")

    # A hold outlasts its holder's decision, in case that is withdrawn or cannot be delivered.
    held_by = StorableTextField(db_default="", default="", help_text="The only person who may decide it, if any.")
    hold_note = StorableTextField(db_default="", default="")

    raw_approvals = StorableTextField(db_default="[]", default="[]", help_text="Each `Approval`, oldest first.")

    # The outcome, as the API's log has it.
    ended_at = models.DateTimeField(null=True)
    closure = StorableTextField(default="", help_text="A `trace.requests.Closure`, if closed.")
    raw_answer = StorableTextField(default="{}", help_text="The answer that counted, if answered.")
    answer_denies = models.BooleanField(db_default=False, default=False, help_text="Derived from `raw_answer`.")
    answered_here = models.BooleanField(default=False, help_text="That answer is our decision.")
    ran = StorableTextField(default="", help_text="`ok` or `error`, once an allowed call has its result.")
    audited = StorableTextField(default="", help_text="The outcome that the audit already has.")

    # Our decision. It stays after a failed delivery, so that nothing typed is lost.
    raw_decision = StorableTextField(default="{}", help_text="The event to send, in ASCII-escaped JSON.")
    decision_denies = models.BooleanField(db_default=False, default=False, help_text="Derived from `raw_decision`.")
    decider_type = StorableTextField(default="")
    decider_name = StorableTextField(default="")
    decider_detail = StorableTextField(default="")
    decided_at = models.DateTimeField(null=True)
    delivery = StorableTextField(choices=Delivery, default=Delivery.UNSENT)
    first_sent_at = models.DateTimeField(null=True, help_text="Null while no try can be in the API's log.")
    sent_event_id = StorableTextField(default="")
    problem = StorableTextField(default="", help_text="Why the decision has not arrived.")
    raw_replaced = StorableTextField(default="[]", help_text="Decisions that were sent, and then replaced by another.")

    objects = ToolRequestQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["call_id", "session", "kind"], name="request_once")]
        indexes = [
            models.Index(fields=["state", "opened_at"], name="request_by_state"),
            models.Index(fields=["session", "state"], name="request_of_session_by_state"),
            models.Index(fields=["session", "change"], name="request_by_change"),
            models.Index(fields=["opened_at"], name="request_by_age"),
            models.Index(fields=["fingerprint"], name="request_by_fingerprint"),
        ]

    def save(self, **options: Any) -> None:
        if self._state.adding:
            self.fingerprint = fingerprint_of(self.call)
        self.answer_denies = json.loads(self.raw_answer).get("result") == "deny"
        self.decision_denies = self.decision.get("result") == "deny"
        super().save(**options)

    @cached_property
    def call(self) -> Json:
        return decode(self.raw_call)

    @property
    def input(self) -> Any:
        return self.call.get("input")

    @property
    def input_omitted(self) -> bool:
        """The call was past the size limit. Nobody can have read it, so it can only be denied."""
        return "input" in mapping(self.call.get(OMITTED))

    @property
    def input_purged(self) -> bool:
        """The agent's call has text that the stored one lacks, so no rule may allow it."""
        return has_marker(self.raw_call)

    @property
    def hides_purged_text(self) -> bool:
        """What was purged may have been a command or a path, so the call can only be denied."""
        return has_marker(self.raw_call, [PURGED_TEXT])

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def is_held(self) -> bool:
        return bool(self.held_by) and self.state == RequestState.PENDING

    @property
    def decision(self) -> Json:
        return json.loads(self.raw_decision)

    @property
    def approvals(self) -> list[Approval]:
        return [Approval(**each) for each in json.loads(self.raw_approvals)]

    @approvals.setter
    def approvals(self, approvals: list[Approval]) -> None:
        self.raw_approvals = json.dumps([asdict(each) for each in approvals])

    @property
    def approved_by(self) -> list[str]:
        return [each.name for each in self.approvals]

    @property
    def can_withdraw(self) -> bool:
        return self.state == RequestState.SENDING and self.delivery == Delivery.UNSENT

    @property
    def sent_decision(self) -> SentDecision | None:
        """The current decision, if it can be in the API's log."""
        if self.first_sent_at is None:
            return None
        return SentDecision(**{field.name: getattr(self, field.name) for field in fields(SentDecision)})

    @property
    def replaced_decisions(self) -> list[SentDecision]:
        return [SentDecision.read(each) for each in json.loads(self.raw_replaced)]

    @replaced_decisions.setter
    def replaced_decisions(self, decisions: list[SentDecision]) -> None:
        self.raw_replaced = json.dumps([asdict(each) for each in decisions], default=datetime.isoformat)

    def set_decision_aside(self) -> None:
        """Call before replacing the decision, so that it can still be credited if the log shows it later."""
        if sent := self.sent_decision:
            self.replaced_decisions = [sent, *self.replaced_decisions]

    def reinstate_decision(self, replaced: SentDecision) -> None:
        self.set_decision_aside()
        self.replaced_decisions = [each for each in self.replaced_decisions if each != replaced]
        for name, value in asdict(replaced).items():
            setattr(self, name, value)
        self.delivery = Delivery.ACCEPTED

    @property
    def answer(self) -> Json:
        """The reply that counted, or the one on its way. Empty while pending and once closed."""
        return self.decision if self.state == RequestState.SENDING else json.loads(self.raw_answer)

    @property
    def result(self) -> str:
        """`allow` or `deny` for a confirmation, `ok` or `error` for a custom tool's result, or empty."""
        answer = self.answer
        if answer.get("type") == "user.custom_tool_result":
            return "error" if answer.get("is_error") else "ok"
        return label(answer.get("result"))

    @property
    def denial_reason(self) -> str:
        reason = self.answer.get("deny_message")
        return reason if isinstance(reason, str) else ""

    @property
    def decided_by(self) -> dict[str, str] | None:
        if self.state == RequestState.SENDING or self.answered_here:
            return {"type": self.decider_type, "name": self.decider_name}
        return {"type": OUTSIDE[0], "name": OUTSIDE[1]} if self.state == RequestState.ANSWERED else None
