"""Finds a thread that makes one call, or a short cycle of calls, again and again with the same failing result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dashboard.attention import outputs
from dashboard.attention.findings import digest
from dashboard.trace import crossposts
from dashboard.trace.events import OMITTED, Category, Event
from dashboard.trace.fields import Json, encode, mapping, text_of

MAX_CYCLE = 4


@dataclass(frozen=True)
class Step:
    call: Event
    result: Event

    @cached_property
    def identity(self) -> str:
        return call_identity(self.call.data)

    @cached_property
    def output(self) -> str:
        content = self.result.data.get("content")
        return outputs.normalised(text_of(content) or encode(content))

    @property
    def has_failed(self) -> bool:
        """Only a command's output is searched: a file or a page may well be about errors."""
        is_command = "command" in mapping(self.call.data.get("input"))
        return self.result.is_error or (
            is_command and outputs.reports_failure(text_of(self.result.data.get("content")))
        )

    def repeats(self, other: "Step") -> bool:
        is_same_call = self.identity == other.identity
        return is_same_call and self.result.is_error == other.result.is_error and self.output == other.output


@dataclass(frozen=True)
class Repetition:
    first: Event
    failing: Step
    """The latest step of the cycle that fails."""
    length: int
    cause: str
    """Equal for the same cycle, wherever in it the thread is."""
    is_start_known: bool
    """False if it reaches back to the first of the events given, and so may have begun before them."""


def call_identity(call: Json) -> str:
    """Equal for calls that do the same. A command's description is only the model's comment on it."""
    given = call.get("input")
    if OMITTED in call:
        given = call.get("id")
    elif isinstance(given, dict):
        given = sorted(item for item in given.items() if item[0] != "description" or "command" not in given)
    return repr((call.get("name"), call.get("mcp_server_name"), given))


def call_hash(call: Json) -> int:
    return hash(call_identity(call))


def shortened(event: Event) -> Event:
    """A result with no more of its text than is compared."""
    text = text_of(event.data.get("content")) if event.category is Category.RESULT else ""
    return event.with_data(event.data | {"content": text[-outputs.MAX_COMPARED_LENGTH :]}) if text else event


def may_repeat(identities: Sequence[int], repeats: int) -> bool:
    """Whether a thread's latest calls are alike enough for their results to be worth reading."""
    lengths = range(1, min(MAX_CYCLE, len(identities) // repeats) + 1)
    return any(len(set(identities[-length * repeats :])) <= length for length in lengths)


def find(events: Sequence[Event], repeats: int) -> Repetition | None:
    """Takes one thread's latest events, in order. Only a repetition that is still going on counts."""
    turn_start = max((place + 1 for place, event in enumerate(events) if _ends_turn(event)), default=0)
    steps, running = _steps(events[turn_start:])
    for length in range(1, MAX_CYCLE + 1):
        start = len(steps) - length
        while start > 0 and steps[start - 1].repeats(steps[start - 1 + length]):
            start -= 1
        if start < 0 or len(steps) - start < length * repeats:
            continue
        cycle = steps[-length:]
        failing = next((step for step in reversed(cycle) if step.has_failed), None)
        has_moved_on = {call_identity(call.data) for call in running} - {step.identity for step in cycle}
        if failing and not has_moved_on:
            cause = digest(sorted((step.identity, step.output) for step in cycle))
            return Repetition(steps[start].call, failing, length, cause, is_start_known=bool(turn_start or start))
    return None


def _ends_turn(event: Event) -> bool:
    is_stop = event.stop_reason not in ("", "requires_action") or event.type.endswith("_terminated")
    return is_stop or (event.type == "user.interrupt" and not event.is_queued)


def _steps(events: Sequence[Event]) -> tuple[list[Step], list[Event]]:
    """The calls that have a result, and the latest ones, from the first that still lacks its result."""
    results = {event.call_id: event for event in events if event.category is Category.RESULT}
    calls = [event for event in events if event.category is Category.CALL]
    copies = crossposts.pair(calls)
    results |= {own: results[copy] for own, copy in copies.items() if copy in results}
    calls = [call for call in calls if call.id not in copies.values()]
    latest = range(max(0, len(calls) - MAX_CYCLE), len(calls))
    end = next((place for place in latest if calls[place].id not in results), len(calls))
    return [Step(call, results[call.id]) for call in calls[:end] if call.id in results], calls[end:]
