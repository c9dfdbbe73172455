"""Pairs a thread's events into spans of time.

A model request settles whatever its thread opened before it, apart from a call's own result and waits. So a thread's
spans can be worked out again from any of its model requests onwards, which is how a live page stays cheap.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from dashboard.trace.events import CATEGORIES, Category

MODEL_START = "span.model_request_start"
_MODEL_END = "span.model_request_end"


class Kind(StrEnum):
    MODEL = "model"
    TOOL = "tool"
    WAIT = "wait"
    ERROR = "error"
    PROMPT = "prompt"
    MESSAGE = "message"
    SENT = "sent"
    RECEIVED = "received"
    RESUME = "resume"
    REST = "rest"


class Outcome(StrEnum):
    FINE = ""
    FAILED = "failed"
    DENIED = "denied"
    UNFINISHED = "unfinished"


class Step(NamedTuple):
    """What the timeline needs of an event."""

    position: int
    event_id: str
    type: str
    tool_name: str
    is_error: bool


class Pause(NamedTuple):
    """A call's wait for a person."""

    start: int
    end: int | None
    is_denied: bool


class Span(NamedTuple):
    position: int
    """Of the event that it stands for, which a tool that had to wait starts well after."""
    event_id: str
    kind: Kind
    start: int
    end: int | None
    """None while it is open."""
    subject: str = ""
    """The tool's name, or the thread at the other end of a message."""
    outcome: Outcome = Outcome.FINE


_CALLS = {name for name, category in CATEGORIES.items() if category is Category.CALL}
_MOMENTS = {
    "session.error": Kind.ERROR,
    "workflow_run.error": Kind.ERROR,
    "user.message": Kind.PROMPT,
    "agent.message": Kind.MESSAGE,
    "agent.thread_message_sent": Kind.SENT,
    "agent.thread_message_received": Kind.RECEIVED,
    **{f"session.{whose}status_running": Kind.RESUME for whose in ("", "thread_")},
    **{f"session.{whose}status_{how}": Kind.REST for whose in ("", "thread_") for how in ("idle", "terminated")},
}
DRAWN_TYPES = sorted({MODEL_START, _MODEL_END, *_CALLS, *_MOMENTS})


def spans(
    steps: Sequence[Step],
    results: Mapping[str, tuple[int, bool]],
    pauses: Mapping[str, Sequence[Pause]],
    peers: Mapping[str, str],
) -> Iterator[Span]:
    """Takes one thread's steps in order. The rest go by event id: a result's position and failure, waits, and
    the thread that a message is to or from."""
    last_request = max((step.position for step in steps if step.type == MODEL_START), default=0)
    request: Step | None = None
    for step in steps:
        at, event_id, event_type, _, is_error = step
        if event_type == MODEL_START:
            if request:
                yield _model_span(request, request.position, Outcome.UNFINISHED)
            request = step
        elif event_type == _MODEL_END:
            if request:
                yield _model_span(request, at, Outcome.FAILED if is_error else Outcome.FINE)
            request = None
        elif event_type in _CALLS:
            yield from _call_spans(step, results.get(event_id), pauses.get(event_id, ()), is_passed=at < last_request)
        elif (kind := _MOMENTS[event_type]) not in (Kind.SENT, Kind.RECEIVED) or event_id in peers:
            yield Span(at, event_id, kind, at, at, peers.get(event_id, ""))
    if request:
        yield _model_span(request, None, Outcome.FINE)


def _model_span(request: Step, end: int | None, outcome: Outcome) -> Span:
    return Span(request.position, request.event_id, Kind.MODEL, request.position, end, "", outcome)


def _call_spans(
    call: Step, result: tuple[int, bool] | None, pauses: Sequence[Pause], *, is_passed: bool
) -> Iterator[Span]:
    """The tool's own time starts when the last wait ends. `is_passed`: the model has been asked again since."""
    at, call_id, _, tool, _ = call
    start = at
    for pause in pauses:
        start = max(start, pause.start)
        end = None if pause.end is None else max(start, pause.end)
        yield Span(at, call_id, Kind.WAIT, start, end, tool, Outcome.DENIED if pause.is_denied else Outcome.FINE)
        if end is None or pause.is_denied:
            return
        start = end
    if result:
        ended, failed = result
        yield Span(at, call_id, Kind.TOOL, start, max(start, ended), tool, Outcome.FAILED if failed else Outcome.FINE)
    elif is_passed:
        yield Span(at, call_id, Kind.TOOL, start, start, tool, Outcome.UNFINISHED)
    else:
        yield Span(at, call_id, Kind.TOOL, start, None, tool)
