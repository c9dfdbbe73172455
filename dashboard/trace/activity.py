"""One line on what a session, or one of its threads, is doing now."""

from dataclasses import dataclass

from dashboard.trace.fields import Json, label, main_text, mapping, said, text_of
from dashboard.trace.readable import message_text, terminal_text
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
    data: Json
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
        return Activity(error.agent_name, _quote(error_text(error.data)), is_error=True)
    elif message and (text := text_of(said(message.data))).strip():
        lead = "User" if message.kind.startswith("user.") else message.agent_name or agent_name
        text = message_text(text.lstrip()[:_MAX_PARSED_LENGTH])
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
        return f"{state.words}: {_quote(error_text(latest.error.data))}"
    elif state is State.RUNNING and latest.in_model_request:
        return "Running a model request"
    elif state is State.IDLE and subagents_at_work:
        return f"Waiting for {subagents_at_work} subagent{'' if subagents_at_work == 1 else 's'}"
    else:
        return state.words
    return f"{lead} {step.tool_name or 'a tool'}: {_quote(main_text(step.data.get('input')))}".removesuffix(": ")


def _call(step: Step, verb: str, agent_name: str) -> tuple[str, str]:
    lead = f"{step.agent_name or agent_name or 'The agent'} {verb} {step.tool_name or 'a tool'}"
    return lead, main_text(step.data.get("input"))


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
