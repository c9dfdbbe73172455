"""Pairs a thread's events into spans of time.

A model request closes whatever its thread opened before it, apart from a call's own result and waits. So a thread's
spans can be worked out again from any of its model requests onwards, which is how a live page stays cheap.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from dashboard.trace.events import CATEGORIES, OUTCOME_DEFINED, Category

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


Step = tuple[int, str, str, str, str, str]
"""An event's position, id, type, tool name, thread and outcome. A plain tuple, as there may be 50,000."""


class Pause(NamedTuple):
    """A call's wait for a person."""

    start: int
    end: int | None
    is_denied: bool
    by_rule: bool
    """No person was waited for."""


class Merged(NamedTuple):
    """What a span that stands for several knows of them."""

    spans: int
    busy: int
    """The time that they cover, without the gaps."""
    last_position: int
    shared: int = 0
    """How much of `busy` other spans of their thread and kind already count, as when a failed call overlaps them."""


class Span(NamedTuple):
    position: int
    """The position of its event. A tool that waited for approval starts later than this."""
    event_id: str
    kind: Kind
    start: int
    end: int | None
    """None while it is open."""
    subject: str = ""
    """The tool's name, or the thread at the other end of a message."""
    outcome: str = Outcome.FINE
    merged: Merged | None = None


_CALLS = {name for name, category in CATEGORIES.items() if category is Category.CALL}
_MOMENTS = {
    "session.error": Kind.ERROR,
    "workflow_run.error": Kind.ERROR,
    "user.message": Kind.PROMPT,
    OUTCOME_DEFINED: Kind.PROMPT,
    "agent.message": Kind.MESSAGE,
    "agent.thread_message_sent": Kind.SENT,
    "agent.thread_message_received": Kind.RECEIVED,
    **{f"session.{whose}status_running": Kind.RESUME for whose in ("", "thread_")},
    **{f"session.{whose}status_{how}": Kind.REST for whose in ("", "thread_") for how in ("idle", "terminated")},
}
DRAWN_TYPES = sorted({MODEL_START, _MODEL_END, *_CALLS, *_MOMENTS})


def spans(
    steps: Sequence[Step],
    results: Mapping[str, tuple[int, str]],
    pauses: Mapping[str, Sequence[Pause]],
    peers: Mapping[str, str],
) -> Iterator[Span]:
    """Takes one thread's steps in order. The rest go by event id: a result's position and outcome, waits, and
    the thread that a message is to or from."""
    last_request = next((step[0] for step in reversed(steps) if step[2] == MODEL_START), 0)
    request_id, asked_at = "", 0
    for at, event_id, event_type, tool, _, outcome in steps:
        if event_type == MODEL_START:
            if request_id:
                yield Span(asked_at, request_id, Kind.MODEL, asked_at, asked_at, "", Outcome.UNFINISHED)
            request_id, asked_at = event_id, at
        elif event_type == _MODEL_END:
            if request_id:
                yield Span(asked_at, request_id, Kind.MODEL, asked_at, at, "", outcome)
            request_id = ""
        elif event_type in _CALLS and outcome == Outcome.DENIED:  # By the agent's own policy.
            yield Span(at, event_id, Kind.TOOL, at, at, tool, outcome)
        elif event_type in _CALLS:
            call = Span(at, event_id, Kind.TOOL, at, None, tool)
            yield from _call_spans(call, results.get(event_id), pauses.get(event_id, ()), is_passed=at < last_request)
        elif (kind := _MOMENTS[event_type]) not in (Kind.SENT, Kind.RECEIVED) or event_id in peers:
            yield Span(at, event_id, kind, at, at, peers.get(event_id, ""))
    if request_id:
        yield Span(asked_at, request_id, Kind.MODEL, asked_at, None)


def _call_spans(
    call: Span, result: tuple[int, str] | None, pauses: Sequence[Pause], *, is_passed: bool
) -> Iterator[Span]:
    """The tool's own time starts when the last wait ends. `is_passed`: the model has been asked again since."""
    at, call_id, start, tool = call.position, call.event_id, call.start, call.subject
    for pause in pauses:
        start = max(start, pause.start)
        end = None if pause.end is None else max(start, pause.end)
        outcome: str = Outcome.DENIED if pause.is_denied else Outcome.FINE
        if not pause.by_rule:
            yield Span(at, call_id, Kind.WAIT, start, end, tool, outcome)
        elif pause.is_denied:
            yield Span(at, call_id, Kind.TOOL, start, start, tool, outcome)
        if end is None or pause.is_denied:
            return
        start = end
    if result:
        ended, outcome = result
        yield Span(at, call_id, Kind.TOOL, start, max(start, ended), tool, outcome)
    elif is_passed:
        yield Span(at, call_id, Kind.TOOL, start, start, tool, Outcome.UNFINISHED)
    else:
        yield Span(at, call_id, Kind.TOOL, start, None, tool)
