"""Reads a saved session: our own export, an array of events, pages of the events API, JSON Lines or a stream."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dashboard.store.archive import other_tools
from dashboard.store.archive.json_reader import BrokenFile, JsonReader
from dashboard.store.models.handover import MAX_NOTES
from dashboard.store.models.sessions import MissingPages
from dashboard.trace.events import OUTCOME_DEFINED, PREVIEW_TYPES, PRIMARY, Event
from dashboard.trace.fields import Json, encode, from_stamp, headline, label, mapping, moment, said
from dashboard.trace.status import mentions

FORMAT = 1
MADE_UP_ID = "imported_"
"""Begins the id of a session whose file named none."""
MAX_WRAPPER_DEPTH = 4
WHEN_SAVED = "saved"
"""The closure of a call that was still waiting when its file was saved."""

# A parsed value takes far more memory than its text, so the limit on bytes also sets limits on counts.
BYTES_PER_VALUE = 16
BYTES_PER_EVENT = 128

_KINDS = {"{": "an object", "[": "an array", '"': "text", "t": "true or false", "f": "true or false", "n": "null"}
"""By a value's first character."""
_NOT_EVENTS = ("session", "session_thread", "agent", "environment", "error")
_STREAM_START = re.compile(r"[\s\ufeff]*+(?:event|data|id|retry)?:")
_STREAM_FRAMING = re.compile(r"^\ufeff?(?:data:|(?:event|id|retry)?:.*)", re.MULTILINE)
_NOT_IN_LOG = (*PREVIEW_TYPES, "ping", "error")


@dataclass(frozen=True)
class Saved:
    session: Json
    events: list[Event]
    """Of every log, in the order of time."""
    threads: list[Json] = field(default_factory=list)
    requests: list[Json] = field(default_factory=list)
    observed: Json = field(default_factory=dict)
    """What the exporter knew of the session and its threads, beyond what their objects and logs say."""
    notes: list[Json] = field(default_factory=list)
    is_bare: bool = False
    """The file had events only, and `session` is made up from them."""
    is_paged: bool = False
    missing_pages: str = ""

    @property
    def is_subagents_log(self) -> bool:
        return bool(self.events) and all(event.log != PRIMARY for event in self.events)

    @property
    def stamps(self) -> tuple[int, int]:
        """The first and the last."""
        stamps = [event.stamp for event in self.events if event.stamp] or [0]
        return stamps[0], stamps[-1]

    @property
    def id(self) -> str:
        return label(self.session["id"])


def read(text: str, max_bytes: int, redact: Callable[[Json], Json]) -> Saved:
    """Raises `BrokenFile` at the first item that is wrong, without parsing the rest. `redact` gets each event."""
    return _Parser(text, max_bytes, redact).saved()


def of_events(events: Sequence[Event]) -> Saved:
    ordered = in_time_order([events])
    return Saved(_session_of(ordered), ordered, is_bare=True)


class _Parser:
    def __init__(self, text: str, max_bytes: int, redact: Callable[[Json], Json]) -> None:
        self._is_stream = bool(_STREAM_START.match(text))
        if self._is_stream:  # What is left is JSON Lines, on the same line numbers.
            text = _STREAM_FRAMING.sub("", re.sub(r"\r\n?", "\n", text))
        self._json = JsonReader(text, max_bytes // BYTES_PER_VALUE)
        self._redact = redact
        self._max_objects = max_bytes // BYTES_PER_EVENT
        self._objects = 0
        self._lists = 0
        self._session: Json = {}
        self._has_more: list[bool] = []  # For each page.

    def saved(self) -> Saved:
        if not self._json.peek():
            raise BrokenFile("The stream has no events." if self._is_stream else "The file is empty.")
        if not self._is_export():
            return self._log()
        saved = self._export()
        if line := next(self._json.values(), None):
            raise BrokenFile(f"Line {line}: more follows the export. Keep each session in a file of its own.")
        return saved

    def _is_export(self) -> bool:
        if self._json.has_name("type"):
            return False
        return type(self._json.field("format")) is int or (
            self._json.has_name("session") and self._json.has_name("format", "threads")
        )

    def _log(self) -> Saved:
        listed = (self._event(place) for place in self._event_places())
        events = [event for event in listed if event.type not in _NOT_IN_LOG]
        if not events:
            raise BrokenFile("The file has no events.")
        if not any(other_tools.is_event_type(event.type) for event in events):
            found = encode(events[0].type)[:40]
            raise BrokenFile(f'This is not a Managed Agents log: it has types like {found}, not "agent.message".')
        stamps = [event.stamp for event in events if event.stamp]
        missing = MissingPages.LATER
        if stamps and stamps[0] > stamps[-1]:
            events.reverse()  # Listed with `order=desc`. Sorting alone would turn round the events that share a stamp.
            missing = MissingPages.EARLIER
        saved = of_events(events)
        return replace(
            saved,
            session=saved.session | {name: value for name, value in self._session.items() if value},
            is_bare=not self._session,
            is_paged=bool(self._lists),
            missing_pages=missing if self._has_more and all(self._has_more) else "",
        )

    def _event_places(self) -> Iterator[str]:
        """Stops at each event of arrays, pages and lines, and yields its place in words."""
        for index, line in enumerate(self._json.values()):
            where = f"Line {line}, event" if index else "Event"
            start, lists = self._json.position, self._lists
            if self._json.peek() == "[":
                yield from (f"{where} {number}" for number in self._json.items())
                continue
            if self._json.peek() == "{" and not self._is_at_event():
                yield from self._unwrapped(where, MAX_WRAPPER_DEPTH)
            if self._lists > lists + 1:
                raise BrokenFile(f"Line {line} holds several logs. Keep each session in a file of its own.")
            if self._lists == lists:
                self._json.position = start
                yield f"Line {line}"

    def _is_at_event(self) -> bool:
        return "." in label(self._json.field("type")) or self._json.has_name("processed_at")

    def _unwrapped(self, where: str, depth: int) -> Iterator[str]:
        """Stops at each event inside the object that comes next: a page, or what a script put around a log."""
        beside: Json = {}
        lists, has_list = self._lists, False
        for name in self._json.names():
            opening = self._json.peek()
            if opening == "[" and (name in ("data", "events") or self._json.first_item_has_name("processed_at")):
                self._lists, has_list = self._lists + 1, True
                yield from (f"{where} {number}" for number in self._json.items())
            elif opening == "{" and self._json.has_name("processed_at"):
                self._lists += 1
                yield f"{where} {self._objects + 1}"
            elif opening == "{" and depth and name not in ("session", "agent", "metadata"):
                yield from self._unwrapped(where, depth - 1)
            else:
                beside[name] = self._json.read()
        if self._lists == lists:
            return
        if has_list:
            self._has_more.append(bool(beside.get("next_page") or beside.get("has_more")))
        session = beside if beside.get("type") == "session" else mapping(beside.get("session"))
        if label(session.get("id")):
            if self._session.get("id") not in (None, session["id"]):
                raise BrokenFile("The file holds several sessions. Keep each in a file of its own.")
            self._session = session

    def _event(self, place: str) -> Event:
        event = Event.read(PRIMARY, data := self._redact(self._object(place)))
        if self._is_stream and event.type == "error":  # The connection's, and no part of the log.
            return event
        if event.type not in _NOT_EVENTS and (tool := other_tools.name_of(data)):
            raise BrokenFile(f"This is not a Managed Agents log: it looks like {tool}.")
        if not event.type:
            raise BrokenFile(f'{place} has no "type", so it is not an event.')
        if event.type in _NOT_EVENTS:
            raise BrokenFile(f'{place} is the API\'s "{event.type}" object, not an event.')
        if data.get("processed_at") and not event.stamp:
            found = encode(data["processed_at"])[:40]
            raise BrokenFile(f'{place}: "processed_at" is {found}, not a time like "2026-03-02T09:00:00Z".')
        return event

    def _export(self) -> Saved:
        """Its events are taken as they are: they are whatever the API once sent."""
        fields: Json = {}
        for name in self._json.names():
            match name:
                case "format":
                    fields[name] = _check_format(self._json.read())
                case "session" | "observed":
                    fields[name] = self._object(f'"{name}"')
                case "events":
                    fields[name] = self._events()
                case "threads":
                    fields[name] = [self._thread(number) for number in self._items('"threads"')]
                case "requests":
                    fields[name] = [self._object(f"Request {number}") for number in self._items('"requests"')]
                case "notes":
                    fields[name] = [self._note(number) for number in self._items('"notes"')]
                case _:
                    self._json.read()
        session = _identified(fields.get("session", {}), '"session"')
        if "events" not in fields:
            raise BrokenFile('The export has no "events".')
        logs = [[Event.read(PRIMARY, data) for data in fields["events"]]]
        threads = fields.get("threads", [])
        for thread in threads:
            is_coordinator = "parent_thread_id" in thread and not thread["parent_thread_id"]
            log = PRIMARY if is_coordinator else label(thread["id"])
            logs.append([Event.read(log, data) for data in thread.pop("events", [])])
        additions = {name: fields[name] for name in ("requests", "observed", "notes") if name in fields}
        missing = mapping(fields.get("observed", {}).get("session")).get("missing_pages")
        missing = missing if missing in MissingPages.values else ""
        return Saved(session, in_time_order(logs), threads, missing_pages=missing, **additions)

    def _note(self, number: int) -> Json:
        if number > MAX_NOTES:
            raise BrokenFile(f"The file is over the limit of {MAX_NOTES} notes.")
        note = self._object(f"Note {number}")
        if not (isinstance(note.get("text"), str) and moment(note.get("created_at"))):
            raise BrokenFile(f'Note {number} needs a "text" and a "created_at".')
        return note

    def _thread(self, number: int) -> Json:
        self._expect_object(f"Thread {number}")
        thread = {
            name: self._events(f" of thread {number}") if name == "events" else self._json.read()
            for name in self._json.names()
        }
        return _identified(thread, f"Thread {number}")

    def _events(self, owner: str = "") -> list[Json]:
        return [self._redact(self._object(f"Event {n}{owner}")) for n in self._items(f'"events"{owner}')]

    def _items(self, place: str) -> Iterator[int]:
        self._expect("[", place)
        return self._json.items()

    def _object(self, place: str) -> Json:
        self._expect_object(place)
        return self._json.read()

    def _expect_object(self, place: str) -> None:
        self._expect("{", place)
        self._objects += 1
        if self._objects > self._max_objects:
            raise BrokenFile(f"The file is over the limit of {self._max_objects:,} events, threads and requests.")

    def _expect(self, opening: str, place: str) -> None:
        if (found := self._json.peek()) != opening:
            if found not in ("{", "["):
                self._json.read()  # Says so if it is not JSON at all.
            raise BrokenFile(f"{place} must be {_KINDS[opening]}, not {_KINDS.get(found, 'a number')}.")


def _check_format(version: Any) -> int:
    if type(version) is int and version > FORMAT:
        raise BrokenFile(f"This is format {version}, and this Threadboard reads format {FORMAT}. Upgrade Threadboard.")
    if type(version) is not int or version != FORMAT:
        raise BrokenFile(f'"format" is {encode(version)[:40]}, and must be {FORMAT}.')
    return version


def _identified(data: Json, place: str) -> Json:
    if not label(data.get("id")):
        raise BrokenFile(f'{place} has no "id".')
    return data


def in_time_order(logs: Sequence[Sequence[Event]]) -> list[Event]:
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
        "id": MADE_UP_ID + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24],
        "type": "session",
        "title": _title(events),
        "agent": {"name": coordinator_name(events, children_in(events))},
        "created_at": from_stamp(first.stamp).isoformat() if first.stamp else None,
    }


def _title(events: Sequence[Event]) -> str:
    for types in (("user.message", OUTCOME_DEFINED), ("agent.message",)):
        for event in events:
            if event.type in types and (title := headline(said(event.data))):
                return title
    return ""


def children_in(events: Iterable[Event]) -> set[str]:
    return {mention.thread_id for event in events for mention in mentions(event) if mention.is_child}


def coordinator_name(events: Sequence[Event], children: set[str]) -> str:
    """The coordinator reports its status under a thread that no event creates."""
    names = (
        label(event.data.get("agent_name"))
        for event in events
        if event.type.startswith("session.thread_status") and event.thread_id not in children
    )
    return next(filter(None, names), "")
