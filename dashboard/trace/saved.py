"""Reads a saved session: our own export, an array of events, pages of the events API, or JSON Lines."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dashboard.trace.events import PREVIEW_TYPES, PRIMARY, Event
from dashboard.trace.fields import Json, encode, from_stamp, label, mapping, text_of

FORMAT = 1
MAX_DEPTH = 200
WHEN_SAVED = "saved"
"""The closure of a call that was still waiting when its file was saved."""

_TITLE_LENGTH = 80
_SPACE = re.compile(r"[\s\ufeff]*")  # Files that were joined keep each one's byte order mark.
_KINDS = {dict: "an object", list: "an array", str: "text", bool: "true or false", type(None): "null"}
_NOT_EVENTS = ("session", "session_thread", "agent", "environment", "error")


class BrokenFile(Exception):
    """Says where the fault is, and what it is."""


@dataclass(frozen=True)
class Saved:
    session: Json
    events: list[Event]
    """Of every log, in the order of time."""
    threads: list[Json] = field(default_factory=list)
    requests: list[Json] = field(default_factory=list)
    observed: Json = field(default_factory=dict)
    """What the exporter knew of the session and its threads, beyond what their objects and logs say."""
    is_bare: bool = False
    """The file had events only, and `session` is made up from them."""

    @property
    def id(self) -> str:
        return label(self.session["id"])


def read(content: bytes) -> Saved:
    values = list(_values(content))
    if not values:
        raise BrokenFile("The file is empty.")
    first = values[0][1]
    if isinstance(first, dict) and "type" not in first and first.keys() & {"format", "session"}:
        if len(values) > 1:
            raise BrokenFile(f"Line {values[1][0]}: more follows the export. Keep each session in a file of its own.")
        return _export(first)
    events = [event for line, value in values for event in _listed(value, line, is_alone=len(values) == 1)]
    if not events:
        raise BrokenFile("The file has no events.")
    stamps = [event.stamp for event in events if event.stamp]
    if stamps and stamps[0] > stamps[-1]:
        events.reverse()  # Listed with `order=desc`. Sorting alone would turn round the events that share a stamp.
    events = _in_time_order([events])
    return Saved(_session_of(events), events, is_bare=True)


def _values(content: bytes) -> Iterator[tuple[int, Any]]:
    """Each of the JSON values that follow one another, with the line on which it starts."""
    try:
        text = content.decode(json.detect_encoding(content), "surrogatepass")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BrokenFile(f"Line {line}: this is not {error.encoding.upper()} text. Save the file as UTF-8.") from None
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while (following := _skip_space(text, end)) < len(text):
        line, start = line + text.count("\n", start, following), following
        too_deep = BrokenFile(f"Line {line}: this value is nested more than {MAX_DEPTH} levels deep.")
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = "the file ends too early" if error.pos >= len(text.rstrip()) else error.msg.removesuffix(" at")
            raise BrokenFile(f"Line {error.lineno}, column {error.colno}: not valid JSON ({cause}).") from None
        except RecursionError:
            raise too_deep from None
        except ValueError:
            raise BrokenFile(f"Line {line}: this value has a number with too many digits.") from None
        if _is_too_deep(value):
            raise too_deep
        yield line, value


def _skip_space(text: str, start: int) -> int:
    return space.end() if (space := _SPACE.match(text, start)) else start


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return False
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return True


def _listed(value: Any, line: int, *, is_alone: bool) -> Iterator[Event]:
    if isinstance(value, dict) and "data" in value and not value.keys() & {"type", "id"}:
        value = _expect(value["data"], list, f'Line {line}: "data"')
    if isinstance(value, list):
        where = "Event" if is_alone else f"Line {line}, event"
        items = [(f"{where} {number}", item) for number, item in enumerate(value, 1)]
    else:
        items = [(f"Line {line}", value)]
    for place, item in items:
        event = Event.read(PRIMARY, _expect(item, dict, place))
        if not event.type:
            raise BrokenFile(f'{place} has no "type", so it is not an event.')
        if event.type in _NOT_EVENTS:
            raise BrokenFile(f'{place} is the API\'s "{event.type}" object, not an event.')
        if item.get("processed_at") and not event.stamp:
            found = encode(item["processed_at"])[:40]
            raise BrokenFile(f'{place}: "processed_at" is {found}, not a time like "2026-03-02T09:00:00Z".')
        if event.type not in PREVIEW_TYPES:
            yield event


def _export(document: Json) -> Saved:
    """Its events are taken as they are: they are whatever the API once sent."""
    version = document.get("format")
    if type(version) is int and version > FORMAT:
        raise BrokenFile(f"This is format {version}, and this Threadboard reads format {FORMAT}. Upgrade Threadboard.")
    if type(version) is not int or version != FORMAT:
        raise BrokenFile(f'"format" is {encode(version)[:40]}, and must be {FORMAT}.')
    session = _identified(document.get("session"), '"session"')
    logs = [_log(PRIMARY, document.get("events"), "")]
    threads = []
    for number, value in enumerate(_expect(document.get("threads", []), list, '"threads"'), 1):
        thread = dict(_identified(value, f"Thread {number}"))
        is_coordinator = "parent_thread_id" in thread and not thread["parent_thread_id"]
        log = PRIMARY if is_coordinator else label(thread["id"])
        logs.append(_log(log, thread.pop("events", []), f" of thread {number}"))
        threads.append(thread)
    requests = _expect(document.get("requests", []), list, '"requests"')
    return Saved(
        session,
        _in_time_order(logs),
        threads,
        [_expect(request, dict, f"Request {number}") for number, request in enumerate(requests, 1)],
        _expect(document.get("observed", {}), dict, '"observed"'),
    )


def _log(log: str, events: Any, owner: str) -> list[Event]:
    listed = enumerate(_expect(events, list, f'"events"{owner}'), 1)
    return [Event.read(log, _expect(event, dict, f"Event {number}{owner}")) for number, event in listed]


def _identified(value: Any, place: str) -> Json:
    if not label(_expect(value, dict, place).get("id")):
        raise BrokenFile(f'{place} has no "id".')
    return mapping(value)


def _expect(value: Any, kind: type, place: str) -> Any:
    if not isinstance(value, kind):
        raise BrokenFile(f"{place} must be {_KINDS[kind]}, not {_KINDS.get(type(value), 'a number')}.")
    return value


def _in_time_order(logs: Sequence[Sequence[Event]]) -> list[Event]:
    """An event with no stamp stays behind the one before it in its log."""
    placed = []
    for log in logs:
        stamp = 0
        for event in log:
            stamp = event.stamp or stamp
            placed.append((stamp, event))
    return [event for _, event in sorted(placed, key=lambda pair: pair[0])]


def _session_of(events: Sequence[Event]) -> Json:
    """The id depends on the first event alone, so that a longer download of the session has the same one."""
    first = next((event for event in events if event.stamp), events[0])
    identity = [first.id, first.stamp] if first.stamp else first.data
    return {
        "id": "imported_" + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24],
        "type": "session",
        "title": _title(events),
        "agent": {"name": _coordinator(events)},
        "created_at": from_stamp(first.stamp).isoformat() if first.stamp else None,
    }


def _title(events: Sequence[Event]) -> str:
    for event_type in ("user.message", "agent.message"):
        for event in events:
            if event.type == event_type and (words := text_of(event.data.get("content"))[:1000].split()):
                title = " ".join(words)
                return title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1].rstrip() + "…"
    return ""


def _coordinator(events: Sequence[Event]) -> str:
    """The coordinator reports its status under a thread that no event creates."""
    children = {event.thread_id for event in events if event.type == "session.thread_created"}
    names = (
        label(event.data.get("agent_name"))
        for event in events
        if event.type.startswith("session.thread_status") and event.thread_id not in children
    )
    return next(filter(None, names), "")
