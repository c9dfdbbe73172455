"""The steps that led to a call. Who spoke follows from an event's type and fields, never from its text."""

from dataclasses import dataclass, replace
from functools import lru_cache

from dashboard.store.approvals.chains import Chain, Link, Role
from dashboard.store.models import ToolRequest
from dashboard.trace import dialect
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import label, mapping, said, text_of
from dashboard.trace.readable import message_text, result_text
from dashboard.trace.requests import Kind
from dashboard.web.common.participants import Participants

MAX_LINE_LENGTH = 160
MAX_TEXT_LENGTH = 2_000
_AUTO_REASONS = {
    "high_risk": "The API judged this call high risk.",
    "indeterminate": "The API could not tell whether this call is safe.",
}


@dataclass(frozen=True)
class Step:
    title: str
    who: str = ""
    event_id: str = ""
    text: str = ""
    remark: str = ""
    """Shown when there is no text, such as "Too large to show here"."""
    is_error: bool = False
    is_result: bool = False

    @property
    def line(self) -> str:
        return " ".join(self.excerpt.split())[:MAX_LINE_LENGTH]

    @property
    def excerpt(self) -> str:
        start = self.text[:MAX_TEXT_LENGTH]
        return start if self.is_result else _without_marks(start)

    @property
    def omitted_length(self) -> int:
        return max(0, len(self.text) - MAX_TEXT_LENGTH)


@lru_cache(maxsize=512)
def _without_marks(message: str) -> str:
    """Cached, since the cards of one session quote the same messages."""
    return message_text(message, with_addresses=True)


def steps_of(request: ToolRequest, chain: Chain, participants: Participants) -> list[Step]:
    task, follow_up, result = chain.get(Role.TASK), chain.get(Role.FOLLOW_UP), chain.get(Role.RESULT)
    asker = participants.speaker(request.thread_id, request.agent_name)
    from_user = [_step("Task", "User", task), _step("Follow-up", "User", None if follow_up == task else follow_up)]
    own = [
        _step("Last message", asker.name, chain.get(Role.MESSAGE)),
        _step("Last result", result.tool_name if result else "", result, is_result=True),
    ]
    steps = [step for step in from_user if step.event_id]
    if request.thread_id != PRIMARY:
        # A subagent nearly always has one, and it can be read late. Its line is kept, so that later cards stay put.
        instruction = _instruction(chain, participants)
        absent = "None" if Role.OWN_COPY in chain else "Not read yet"
        steps.append(instruction if instruction.event_id else replace(instruction, remark=absent))
    return steps + [step for step in own if step.event_id]


def _instruction(chain: Chain, participants: Participants) -> Step:
    sent, received = chain.get(Role.SENT), chain.get(Role.RECEIVED)
    # Only its own log says what a subagent had read when it made the call.
    if received and (Role.OWN_COPY in chain or not sent or sent.position <= received.position):
        data = received.data or {}
        sender = participants.speaker(
            dialect.sender(data), label(data.get("from_agent_name")) or participants.speaker(PRIMARY).name
        )
        return _step("Instruction", sender.name, received)
    return _step("Instruction", participants.speaker(PRIMARY).name, sent)


def _step(title: str, who: str, link: Link | None, *, is_result: bool = False) -> Step:
    if link is None:
        return Step(title)
    if link.data is None:
        return Step(title, who, link.event_id, remark="Too large to show here", is_error=link.is_error)
    text = text_of(said(link.data))
    text = (result_text(text) if is_result else text).strip()
    return Step(title, who, link.event_id, text, "" if text else "No text", link.is_error, is_result)


def reason_for_asking(request: ToolRequest) -> str:
    """Empty if the API gave none, or only that the tool always asks."""
    if request.kind == Kind.RESULT:
        return ""
    evaluation = mapping(request.call.get("evaluation"))
    policy, code = (
        label(evaluation.get("type")),
        label(mapping(evaluation.get("evaluated_permission")).get("reason_code")),
    )
    if policy == "always_ask":
        return ""
    given = code or policy
    return _AUTO_REASONS.get(code) or (f"The API's reason: {given}" if given else "")
