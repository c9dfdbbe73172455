"""One line on what a session, or one of its threads, is doing now."""

from dataclasses import dataclass
from typing import Any

from dashboard.trace.events import Category
from dashboard.trace.fields import Json, label, main_member, main_text, mapping, said, text_of
from dashboard.trace.readable import message_text, terminal_text
from dashboard.trace.secrets import mask
from dashboard.trace.status import State

MAX_QUOTE_LENGTH = 200
_MAX_PARSED_LENGTH = 600

_WAITS = {"confirmation": "waits for approval of", "sending": "waits for delivery of the decision on"}
_THREAD_WAITS = {"confirmation": "Waiting for approval of", "sending": "Waiting for delivery of the decision on"}
_WAITS_FOR_RESULT = "waits for the result of"


@dataclass(frozen=True)
class Step:
    kind: str
    """An event's type. For a request, its kind, or `sending` once it is decided."""
    text: str
    """The start of `text_to_quote`."""
    agent_name: str = ""
    tool_name: str = ""
    position: int = 0


@dataclass(frozen=True)
class Latest:
    """Of a whole session, or of one thread."""

    request: Step | None = None
    open_call: Step | None = None
    error: Step | None = None
    message: Step | None = None
    in_model_request: bool = False


@dataclass(frozen=True)
class Activity:
    lead: str
    """Who does what. It holds names, and no other text from an agent."""
    quote: str
    """The start of the command, error or message."""
    is_error: bool = False


def activity(state: State, latest: Latest, agent_name: str) -> Activity | None:
    """`agent_name` stands in where a step names no agent."""
    error, message = latest.error, latest.message
    is_error_last = error and (not message or error.position > message.position)
    if state is State.WAITING and (step := latest.request):
        lead, text = _call(step, _WAITS.get(step.kind, _WAITS_FOR_RESULT), agent_name)
    elif state in (State.RUNNING, State.BLOCKED) and (step := latest.open_call):
        lead, text = _call(step, "is running" if state is State.RUNNING else _WAITS_FOR_RESULT, agent_name)
    elif error and (state in (State.FAILED, State.RETRYING) or (is_error_last and state is not State.RUNNING)):
        return Activity(error.agent_name, _quote(error.text), is_error=True)
    elif message and message.text.strip():
        lead = "User" if message.kind.startswith("user.") else message.agent_name or agent_name
        text = message_text(message.text.lstrip()[:_MAX_PARSED_LENGTH])
    else:
        return None
    return Activity(lead, _quote(text))


def thread_activity(state: State, latest: Latest, subagents_at_work: int = 0) -> str:
    """The state's words, with what it is about."""
    if state is State.WAITING and (step := latest.request):
        lead = _THREAD_WAITS.get(step.kind, "Waiting for the result of")
    elif state in (State.RUNNING, State.BLOCKED) and (step := latest.open_call):
        lead = "Running" if state is State.RUNNING else "Waiting for the result of"
    elif state in (State.FAILED, State.RETRYING) and latest.error:
        return f"{state.words}: {_quote(latest.error.text)}"
    elif state is State.RUNNING and latest.in_model_request:
        return "Running a model request"
    elif state is State.IDLE and subagents_at_work:
        return f"Waiting for {subagents_at_work} subagent{'' if subagents_at_work == 1 else 's'}"
    else:
        return state.words
    return f"{lead} {step.tool_name or 'a tool'}: {_quote(step.text)}".removesuffix(": ")


def _call(step: Step, verb: str, agent_name: str) -> tuple[str, str]:
    lead = f"{step.agent_name or agent_name or 'The agent'} {verb} {step.tool_name or 'a tool'}"
    return lead, step.text


def text_to_quote(category: str, data: Json, *, exact: bool = False) -> str:
    """A call's command or path, or the text of an error, a message or a result.

    It is masked whole, since a credential that is cut has no known shape. A file that a call writes is not searched.
    """

    def shown(value: Any) -> Any:
        return value if exact else mask(value)

    match category:
        case Category.CALL:
            return main_text(shown(main_member(data.get("input"))))
        case Category.ERROR:
            return error_text(shown(data))
    return text_of(shown(said(data)))


def error_text(data: Json) -> str:
    error = data.get("error")
    text = error if isinstance(error, str) else mapping(error).get("message")
    if isinstance(text, str) and text.strip():
        return terminal_text(text)
    return label(mapping(error).get("type")).replace("_", " ").capitalize() or "An error with no message"


def _quote(text: str) -> str:
    """All agent text in an `Activity` passes through here, before it is cut."""
    line = " ".join(text.split())
    return line if len(line) <= MAX_QUOTE_LENGTH else line[: MAX_QUOTE_LENGTH - 1] + "…"
